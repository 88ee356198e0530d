package policy_test

import (
	"testing"
	"time"

	"github.com/retaind/retaind/policy"
)

func TestOnlyATaskThatIsThrottledWhileOthersAreAnsweredBacksOff(t *testing.T) {
	for _, othersAnswered := range []bool{true, false} {
		p, task, f := policy.Default(), policy.RetryState{}, policy.Fleet{Now: noon, Breaker: policy.Closed}
		failure := policy.Failure{Class: policy.Throttled}
		for range 30 {
			if f.Now = f.Now.Add(time.Hour); othersAnswered {
				p.Observe(&f, policy.Failure{Class: policy.OK})
			}
			p.Observe(&f, failure)
			task = p.Judge(policy.Extract, task, policy.Call{Failure: failure, Tasks: 40}, f)
		}
		if task.NotBefore.After(f.Now) != othersAnswered || (task.MaxBatch > 0) != othersAnswered || task.Attempts != 0 {
			t.Errorf("others answered %t: got %+v", othersAnswered, task)
		}
	}
}

func TestThrottleLastsAsToldWithinReason(t *testing.T) {
	for told, want := range map[time.Duration]time.Duration{0: 10 * time.Second, -time.Second: 10 * time.Second, time.Minute: time.Minute, 1000 * time.Hour: 30 * time.Minute} {
		f := policy.Fleet{Now: noon, Breaker: policy.Closed}
		policy.Default().Observe(&f, policy.Failure{Class: policy.Throttled, RetryAfter: told})
		if got := f.ThrottledUntil.Sub(noon); got != want || f.State() != "throttled" || f.ProbeDue() {
			t.Errorf("told %s: waits %s in state %s, want %s", told, got, f.State(), want)
		}
	}
}

func TestUselesslyShortThrottlesGrow(t *testing.T) {
	f := policy.Fleet{Now: noon, Breaker: policy.Closed}
	for range 20 {
		policy.Default().Observe(&f, policy.Failure{Class: policy.Throttled, RetryAfter: time.Millisecond})
		f.Now = f.ThrottledUntil
	}
	if took := f.Now.Sub(noon); took < 100*time.Second || took > 200*time.Second {
		t.Errorf("20 tries took %s, want about 10 s each from the tenth on", took)
	}
}

func TestAWaitThatCameWithAFailureIsNotCalledARateLimit(t *testing.T) {
	p, f := policy.Default(), policy.Fleet{Now: time.Now(), Breaker: policy.Closed}
	for _, class := range []policy.Class{policy.Throttled, policy.Unavailable, policy.Throttled} {
		if p.Observe(&f, policy.Failure{Class: class, RetryAfter: time.Second}); f.State() != string(class) {
			t.Errorf("after %s the state is %s", class, f.State())
		}
	}
}

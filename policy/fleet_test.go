package policy_test

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/retaind/retaind/policy"
)

func TestOnlyAFailedProbeOpensTheBreaker(t *testing.T) {
	classes := rapid.SampledFrom([]policy.Class{
		policy.OK, policy.BadOutput, policy.Refused, policy.TooLarge, policy.Unavailable, policy.Unavailable, policy.Unavailable, policy.Misconfigured,
	})
	rapid.Check(t, func(t *rapid.T) {
		p, f := policy.Default(), policy.Fleet{Now: noon, Breaker: policy.Closed}
		p.BreakerFailures = rapid.IntRange(1, 5).Draw(t, "failures")
		want, streak := policy.Closed, 0
		for _, class := range rapid.SliceOfN(classes, 0, 60).Draw(t, "results") {
			f.Now = f.Now.Add(time.Millisecond)
			failed := class == policy.Unavailable || class == policy.Misconfigured || class == policy.TooLarge
			if want != policy.Closed && rapid.Bool().Draw(t, "probe") {
				p.ObserveProbe(&f, policy.Failure{Class: class}, f.Now)
				if want, streak = policy.Closed, 0; failed {
					want = policy.Open
				}
			} else {
				p.Observe(&f, policy.Failure{Class: class})
				if streak++; !failed {
					streak = 0
				}
				if want == policy.Closed && (streak >= p.BreakerFailures || class == policy.Misconfigured) {
					want = policy.Probing
				}
			}
			if f.Breaker != want || f.Ready() != (want == policy.Closed) || (f.State() == "ok") == (want == policy.Open) {
				t.Fatalf("got %s in state %s, want %s", f.Breaker, f.State(), want)
			}
		}
	})
}

func TestAProbeThatHungDoesNotReopenTheBreaker(t *testing.T) {
	p, f := policy.Default(), policy.Fleet{Now: noon, Breaker: policy.Open}
	p.ObserveProbe(&f, policy.Failure{Class: policy.OK}, noon)
	f.Now = noon.Add(time.Minute)
	p.ObserveProbe(&f, policy.Failure{Class: policy.Unavailable}, noon.Add(-time.Minute))
	if !f.Ready() {
		t.Errorf("got %+v", f)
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

func TestAdmittedCallsNeverPassALimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limits := policy.Limits{
			DailyTokens: rapid.Int64Range(1, 2000).Draw(t, "fleet"), BankDailyTokens: rapid.Int64Range(1, 2000).Draw(t, "bank"),
			MaxInFlight: rapid.IntRange(1, 4).Draw(t, "in flight"),
		}
		budget := min(limits.DailyTokens, limits.BankDailyTokens)
		var spend policy.Spend
		var open []int64
		for _, tokens := range rapid.SliceOf(rapid.Int64Range(1, 300)).Draw(t, "calls") {
			answer := limits.Admit(tokens, spend, spend)
			if spent := answer == policy.FleetSpent || answer == policy.BankSpent; spent != (spend.Settled+tokens > budget) {
				t.Fatalf("%s for %d tokens with %+v", answer, tokens, spend)
			}
			if answer == policy.Admitted {
				spend.Reserved, spend.InFlight, open = spend.Reserved+tokens, spend.InFlight+1, append(open, tokens)
			} else if len(open) > 0 {
				spend.Settled += rapid.Int64Range(0, open[0]).Draw(t, "used")
				spend.Reserved, spend.InFlight, open = spend.Reserved-open[0], spend.InFlight-1, open[1:]
			}
			if spend.Settled+spend.Reserved > budget || spend.InFlight > limits.MaxInFlight {
				t.Fatalf("%+v passes %+v", spend, limits)
			}
		}
	})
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

func TestStateTellsOfAProbeThatHangs(t *testing.T) {
	f := policy.Fleet{Now: noon, Breaker: policy.Closed}
	policy.Default().Observe(&f, policy.Failure{Class: policy.Misconfigured})
	if f.Now = noon.Add(time.Minute); f.State() != "misconfigured" {
		t.Errorf("got %s", f.State())
	}
}

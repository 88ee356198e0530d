package policy_test

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/retaind/retaind/policy"
)

const crash policy.Class = "crash"

// A task is put through any failures at all, beside a naive count of those that
// the documentation says are held against it.
func TestNoRunOfFailuresPassesTheCap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := policy.Default()
		p.ExtractAttempts, p.TaskRetries = rapid.IntRange(1, 4).Draw(t, "attempts"), rapid.IntRange(0, 3).Draw(t, "retries")
		kind := rapid.SampledFrom([]policy.Kind{policy.Extract, policy.Consolidate, policy.Refresh}).Draw(t, "kind")
		limit := map[policy.Kind]int{policy.Extract: p.ExtractAttempts, policy.Consolidate: p.ExtractAttempts, policy.Refresh: p.TaskRetries + 1}[kind]
		task, fleet, charged := policy.RetryState{MaxRelated: -1}, policy.Fleet{Now: noon, Breaker: policy.Closed}, 0

		for range 40 {
			fleet.Now = fleet.Now.Add(time.Hour)
			if !task.GaveUp {
				var decided bool
				if task, decided = p.Review(kind, task, fleet); !decided {
					t.Fatal("undecided with no probe out")
				}
			}
			if task.GaveUp != (charged >= limit) {
				t.Fatalf("gave up is %t after %d of %d attempts", task.GaveUp, charged, limit)
			}
			if task.GaveUp {
				return
			}
			size := 40
			if most := p.MaxBatch(kind, task); most > 0 {
				size = most
			}
			size = rapid.IntRange(1, size).Draw(t, "size")
			if charged == limit-1 && size > 1 {
				t.Fatal("the last attempt is not alone")
			}
			class := rapid.SampledFrom([]policy.Class{
				policy.BadOutput, policy.Refused, policy.TooLarge, policy.Unavailable, policy.Throttled, policy.Misconfigured, policy.Interrupted, crash,
			}).Draw(t, "class")

			probePasses := class == policy.Misconfigured && rapid.Bool().Draw(t, "probe passes")
			switch {
			case size == 1 && (class == policy.Refused || class == policy.TooLarge):
				charged = limit
			case class == policy.BadOutput, class == policy.Refused, probePasses:
				charged++
			case (class == policy.Unavailable || class == crash) && kind != policy.Consolidate:
				charged++
			}

			if class == crash {
				task, _ = p.Begin(kind, task)
				continue
			}
			failure := policy.Failure{Class: class}
			p.Observe(&fleet, failure)
			task = p.Judge(kind, task, policy.Call{Failure: failure, Tasks: size}, fleet)
			if class == policy.TooLarge && size > 1 && p.MaxBatch(kind, task) >= size {
				t.Fatal("too large, and may be sent again unchanged")
			}
			if class == policy.Misconfigured {
				if _, decided := p.Review(kind, task, fleet); decided {
					t.Fatal("decided before the probe")
				}
				if !probePasses {
					p.ObserveProbe(&fleet, failure, fleet.Now)
				}
			}
			p.ObserveProbe(&fleet, policy.Failure{Class: policy.OK}, fleet.Now)
		}
	})
}

func TestWithNoBreakerABadKeySetsNoFactAside(t *testing.T) {
	p := policy.Default()
	p.BreakerFailures = 0
	task, fleet := policy.RetryState{}, policy.Fleet{Now: noon, Breaker: policy.Closed}
	failure := policy.Failure{Class: policy.Misconfigured}
	for range 10 {
		p.Observe(&fleet, failure)
		task = p.Judge(policy.Consolidate, task, policy.Call{Failure: failure, Tasks: 1}, fleet)
	}
	if task.Attempts != 0 || !fleet.Ready() {
		t.Errorf("got %+v and %+v", task, fleet)
	}
}

func TestAnAccountThatRecoversBeforeTheProbeSetsNoFactAside(t *testing.T) {
	p := policy.Default()
	for ofAccount, gaveUp := range map[bool]bool{true: false, false: true} {
		fleet, failure := policy.Fleet{Now: noon, Breaker: policy.Closed}, policy.Failure{Class: policy.Misconfigured, OfAccount: ofAccount}
		p.Observe(&fleet, failure)
		task := p.Judge(policy.Consolidate, policy.RetryState{Attempts: 1}, policy.Call{Failure: failure, Tasks: 1}, fleet)
		fleet.Now = noon.Add(time.Second)
		p.ObserveProbe(&fleet, policy.Failure{Class: policy.OK}, noon)
		if task, _ = p.Review(policy.Consolidate, task, fleet); task.GaveUp != gaveUp || task.NotBefore.After(fleet.Now) == gaveUp {
			t.Errorf("a failure whose OfAccount is %t leaves %+v", ofAccount, task)
		}
	}
}

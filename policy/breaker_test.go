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

func TestStateTellsOfAProbeThatHangs(t *testing.T) {
	f := policy.Fleet{Now: noon, Breaker: policy.Closed}
	policy.Default().Observe(&f, policy.Failure{Class: policy.Misconfigured})
	if f.Now = noon.Add(time.Minute); f.State() != "misconfigured" {
		t.Errorf("got %s", f.State())
	}
}

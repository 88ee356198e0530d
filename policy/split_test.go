package policy_test

import (
	"testing"

	"github.com/retaind/retaind/policy"
)

func TestAFactsSecondAttemptIsShownFewObservations(t *testing.T) {
	// A bank that had none to show may have some by then.
	for _, c := range []struct{ limit, shown, want int }{{-1, 48, 8}, {-1, 0, 8}, {24, 24, 8}, {2, 2, 2}} {
		call := policy.Call{Failure: policy.Failure{Class: policy.BadOutput}, Tasks: 1, Related: c.shown}
		if task := policy.Default().Judge(policy.Consolidate, policy.RetryState{MaxRelated: c.limit}, call, policy.Fleet{Now: noon}); task.MaxRelated != c.want {
			t.Errorf("%+v: got %d", c, task.MaxRelated)
		}
	}
}

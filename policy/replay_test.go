package policy_test

import (
	"testing"

	"github.com/retaind/retaind/policy"
)

func TestOnlyAnOutageEarnsAnAutomaticReplay(t *testing.T) {
	p := policy.Default()
	for _, c := range []struct {
		kind policy.Kind
		task policy.RetryState
		want bool
	}{
		{policy.Extract, policy.RetryState{GaveUp: true, Cause: policy.Unavailable, Replays: 1}, true},
		{policy.Extract, policy.RetryState{GaveUp: true, Cause: policy.Unavailable, Replays: 2}, false},
		{policy.Extract, policy.RetryState{GaveUp: true, Cause: policy.BadOutput}, false},
		{policy.Extract, policy.RetryState{Cause: policy.Unavailable}, false},
		{policy.Webhook, policy.RetryState{GaveUp: true, Cause: policy.Unavailable}, false},
	} {
		if got := p.ReplayAt(c.kind, c.task, noon); got.Equal(noon.Add(p.BackoffCap)) != c.want || got.IsZero() == c.want {
			t.Errorf("%s %+v: got %s", c.kind, c.task, got)
		}
	}
}

package policy_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/retaind/retaind/policy"
)

func TestClaimFollowsTheRow(t *testing.T) {
	type op = policy.Operation
	p := policy.Default()
	lease, past, soon := noon.Add(p.Lease), noon.Add(-time.Second), noon.Add(7*time.Second)
	const expired = "a worker's lease ran out"
	for name, c := range map[string]struct {
		before, after op
		reply         policy.Reply
	}{
		"another owner collapses it, and keeps its backoff": {
			op{Owner: "other", Retries: 3, NotBefore: soon}, op{Owner: "other", Retries: 3, NotBefore: soon}, policy.Reply{Verb: policy.Collapse},
		},
		"failed stays failed":  {op{Failed: true}, op{Failed: true}, policy.Reply{Verb: policy.Collapse}},
		"no owner: it runs":    {op{Sweeps: 2}, op{Owner: "me", Fence: 9, LeaseUntil: lease}, policy.Reply{Verb: policy.Run}},
		"a live lease is left": {op{Owner: "me", Fence: 1, LeaseUntil: soon}, op{Owner: "me", Fence: 1, LeaseUntil: soon}, policy.Reply{Verb: policy.Ignore}},
		"early: the remainder": {op{Owner: "me", NotBefore: soon}, op{Owner: "me", NotBefore: soon}, policy.Reply{Verb: policy.Park, Delay: 7 * time.Second}},
		"due: it runs":         {op{Owner: "me", Retries: 2, NotBefore: noon}, op{Owner: "me", Retries: 2, Fence: 9, LeaseUntil: lease}, policy.Reply{Verb: policy.Run}},
		"a takeover is a retry": {
			op{Owner: "me", Fence: 1, LeaseUntil: past},
			op{Owner: "me", Fence: 9, LeaseUntil: lease, Retries: 1, Cause: "unavailable", LastError: expired},
			policy.Reply{Verb: policy.Run},
		},
		"a consolidation that keeps killing workers backs off": {
			op{Kind: policy.Consolidate, Owner: "me", Fence: 1, LeaseUntil: past, Retries: 3},
			op{Kind: policy.Consolidate, Owner: "me", Retries: 4, NotBefore: noon.Add(8 * time.Minute), Cause: "unavailable", LastError: expired},
			policy.Reply{Verb: policy.Park, Delay: 8 * time.Minute},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := p.Claim(&c.before, "me", 9, noon); got != c.reply {
				t.Errorf("got %v, want %v", got, c.reply)
			}
			if diff := cmp.Diff(c.after, c.before); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestNewWorkWakesAParkedExtractionButNoParkedConsolidation(t *testing.T) {
	for kind, want := range map[policy.Kind]bool{policy.Extract: true, policy.Consolidate: false} {
		op := policy.Operation{Kind: kind, Owner: "me", Retries: 4, NotBefore: noon.Add(time.Hour)}
		if got := op.AddTask(noon); got != want || op.NotBefore.IsZero() != want || op.Retries != 4 {
			t.Errorf("%s: got %t and %+v", kind, got, op)
		}
		if failed := (policy.Operation{Kind: kind, Failed: true}); !failed.AddTask(noon) || failed.Failed {
			t.Errorf("%s: new work did not restart a failed operation", kind)
		}
	}
}

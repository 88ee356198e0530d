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

func TestFinishMapsEachResultToOneReply(t *testing.T) {
	down := policy.Failure{Class: policy.Unavailable}
	for name, c := range map[string]struct {
		woken   bool
		result  policy.Result
		now     time.Time
		reply   policy.Reply
		retries int
	}{
		"nothing owed":                  {result: policy.Result{Progress: true}, reply: policy.Reply{Verb: policy.Done}},
		"progress resets the schedule":  {result: policy.Result{Progress: true, NextDue: noon}, reply: policy.Reply{Verb: policy.Yield}},
		"an outage backs off":           {result: policy.Result{Failure: down, NextDue: noon}, reply: policy.Reply{Verb: policy.Park, Delay: 4 * time.Minute}, retries: 3},
		"a wake turns that into a turn": {woken: true, result: policy.Result{Failure: down, NextDue: noon}, reply: policy.Reply{Verb: policy.Yield}, retries: 3},
		"not due is no retry":           {result: policy.Result{NextDue: noon.Add(time.Second)}, reply: policy.Reply{Verb: policy.Park, Delay: time.Second}, retries: 2},
		"a throttle is no retry":        {result: policy.Result{Failure: policy.Failure{Class: policy.Throttled}, NextDue: noon}, reply: policy.Reply{Verb: policy.Yield}, retries: 2},
		"a spent bank looks again":      {result: policy.Result{OverBudget: true, NextDue: noon}, reply: policy.Reply{Verb: policy.Park, Delay: 30 * time.Minute}, retries: 2},
		"and resumes at midnight": {
			result: policy.Result{OverBudget: true, NextDue: noon}, now: noon.Add(12*time.Hour - time.Second),
			reply: policy.Reply{Verb: policy.Park, Delay: time.Second}, retries: 2,
		},
		"integrity fails at once": {result: policy.Result{Failure: policy.Failure{Class: policy.Integrity}, NextDue: noon}, reply: policy.Reply{Verb: policy.Fail}, retries: 2},
	} {
		t.Run(name, func(t *testing.T) {
			if c.now.IsZero() {
				c.now = noon
			}
			op := policy.Operation{Kind: policy.Consolidate, Owner: "me", Fence: 1, LeaseUntil: c.now.Add(time.Second), Retries: 2, Woken: c.woken}
			if got := policy.Default().Finish(&op, c.result, c.now); got != c.reply || op.Retries != c.retries || op.Fence != 0 {
				t.Errorf("got %v and %+v, want %v with %d retries", got, op, c.reply, c.retries)
			}
		})
	}
}

func TestNewWorkWakesAParkedExtractionButNoParkedConsolidation(t *testing.T) {
	for kind, want := range map[policy.Kind]bool{policy.Extract: true, policy.Consolidate: false} {
		op := policy.Operation{Kind: kind, Owner: "me", Retries: 4, NotBefore: noon.Add(time.Hour)}
		if got := op.Owe(noon); got != want || op.NotBefore.IsZero() != want || op.Retries != 4 {
			t.Errorf("%s: got %t and %+v", kind, got, op)
		}
		if failed := (policy.Operation{Kind: kind, Failed: true}); !failed.Owe(noon) || failed.Failed {
			t.Errorf("%s: new work did not restart a failed operation", kind)
		}
	}
}

func TestSweepWaitsTwoLeasesAndThenTwiceAsLong(t *testing.T) {
	p := policy.Default()
	for want, op := range map[time.Duration]policy.Operation{
		time.Minute:      {},
		4 * time.Minute:  {Sweeps: 2},
		64 * time.Minute: {Sweeps: 1000},
		90 * time.Second: {LeaseUntil: noon.Add(p.Lease)},
		11 * time.Minute: {NotBefore: noon.Add(10 * time.Minute)},
	} {
		if got := p.SweepAt(op, noon).Sub(noon); got != want {
			t.Errorf("%+v: got %s, want %s", op, got, want)
		}
	}
	if at := p.SweepAt(policy.Operation{Failed: true}, noon); !at.IsZero() {
		t.Errorf("a failed operation is swept at %s", at)
	}
}

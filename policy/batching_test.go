package policy_test

import (
	"testing"
	"time"

	"github.com/retaind/retaind/policy"
)

var fiveMinutes = policy.Batching{Wait: 5 * time.Minute, Size: 3}

func TestNewTasksWaitFromTheFirstUntilACallIsFull(t *testing.T) {
	op := policy.Operation{Kind: policy.Extract}
	for n := range 3 {
		requested := fiveMinutes.Add(&op, n == 0, noon.Add(time.Duration(n)*time.Minute))
		if full := n == 2; requested != full || op.BatchUntil.Equal(noon.Add(5*time.Minute)) == full {
			t.Errorf("after %d tasks: requested is %t, with %+v", n+1, requested, op)
		}
	}
	if fiveMinutes.Add(&op, false, noon) {
		t.Error("a task for a queued operation asked for another request")
	}
}

func TestOnlyUntriedTasksWaitAfterARound(t *testing.T) {
	one := policy.Batch{Tasks: 1, Oldest: noon.Add(-time.Minute)}
	for name, c := range map[string]struct {
		op     policy.Operation
		result policy.Result
		want   policy.Reply
		waits  bool
	}{
		"a new task":          {result: policy.Result{Batch: one}, want: policy.Reply{Verb: policy.Wait}, waits: true},
		"beside a retry":      {result: policy.Result{Batch: one, NextRetry: noon.Add(time.Second)}, want: policy.Reply{Verb: policy.Park, Delay: time.Second}, waits: true},
		"a full call":         {result: policy.Result{Batch: policy.Batch{Tasks: 3, Oldest: noon}}, want: policy.Reply{Verb: policy.Yield}},
		"a long wait":         {result: policy.Result{Batch: policy.Batch{Tasks: 1, Oldest: noon.Add(-time.Hour)}}, want: policy.Reply{Verb: policy.Yield}},
		"a retry that is due": {result: policy.Result{Batch: policy.Batch{Tasks: 1, Oldest: noon, Tried: true}}, want: policy.Reply{Verb: policy.Yield}},
		"a flush":             {op: policy.Operation{Flushed: true}, result: policy.Result{Batch: one}, want: policy.Reply{Verb: policy.Yield}},
	} {
		c.op.Kind, c.result.Batching, c.result.NextDue = policy.Extract, fiveMinutes, c.result.Batch.Oldest
		if got := policy.Default().Finish(&c.op, c.result, noon); got != c.want || c.op.BatchUntil.Equal(noon.Add(4*time.Minute)) != c.waits {
			t.Errorf("%s: got %v and %+v, want %v", name, got, c.op, c.want)
		}
	}
}

func TestNeitherAWaitNorAFlushCutsABackoffShort(t *testing.T) {
	op := policy.Operation{Kind: policy.Consolidate, Owner: "parked", Retries: 1, NotBefore: noon.Add(time.Hour)}
	if fiveMinutes.Add(&op, false, noon) || op.Flush(noon) || op.Owner != "parked" || !op.BatchUntil.IsZero() {
		t.Errorf("got %+v", op)
	}
}

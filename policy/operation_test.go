package policy_test

import (
	"testing"
	"time"

	"github.com/retaind/retaind/policy"
)

func TestFinishMapsEachResultToOneReply(t *testing.T) {
	down := policy.Failure{Class: policy.Unavailable}
	for name, c := range map[string]struct {
		woken   bool
		result  policy.Result
		now     time.Time
		reply   policy.Reply
		retries int
	}{
		"nothing pending":               {result: policy.Result{Progress: true}, reply: policy.Reply{Verb: policy.Done}},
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

package policy

import (
	"cmp"
	"time"
)

// An Operation is the state of one bank's work of one kind. It exists while any
// of that work is pending.
type Operation struct {
	Kind Kind
	// Owner is the identity of the message that carries it, or empty.
	Owner string
	// Fence names the one round that may write. It changes with each claim, so a
	// worker that has lost its lease can save nothing.
	Fence      int64
	LeaseUntil time.Time
	// Retries counts the failed rounds since the last progress.
	Retries   int
	NotBefore time.Time
	// Woken tells the running round to yield instead of parking.
	Woken bool
	// Failed operations wait for a wake, or for a new task.
	Failed bool
	// Cause is the class of the last failure, or what else holds it, such as [OverBudget].
	Cause     string
	LastError string
	// Sweeps counts the requests sent for it since one last arrived.
	Sweeps int

	// BatchUntil is set while Batched new tasks wait for others; see [Batching].
	// Flushed keeps them from waiting.
	BatchUntil time.Time
	Batched    int
	Flushed    bool
}

func (op *Operation) running(now time.Time) bool { return op.LeaseUntil.After(now) }

// HeldBySettings reports whether a change of settings might let op run.
func (op *Operation) HeldBySettings() bool {
	return op.Cause == OverBudget || op.Cause == Paused || op.Cause == Crowded
}

// A Verb is what to do with a request.
type Verb string

// The verbs.
const (
	Run      Verb = "run"      // the lease is taken: run one round
	Done     Verb = "done"     // nothing is pending: delete the operation, and ack
	Collapse Verb = "collapse" // another message owns it, or it has failed: ack
	Ignore   Verb = "ignore"   // another worker is running it: send nothing
	Park     Verb = "park"     // nak with the delay
	Wait     Verb = "wait"     // it waits to batch, or for room, with no message: ack
	Yield    Verb = "yield"    // publish a fresh request, then ack
	Fail     Verb = "fail"     // terminate the message
)

// A Reply is the answer to a request.
type Reply struct {
	Verb  Verb
	Delay time.Duration
}

// A Result is how a round went.
type Result struct {
	// Progress is set if any task was completed.
	Progress bool
	// Failure is the last that a call met, or has no class.
	Failure Failure
	// OverBudget is set if the bank's own budget stopped the round.
	OverBudget bool
	// Refusal is [Paused] or [Crowded] if that stopped the round.
	Refusal Admission
	// HeldUntil is [Waste.HeldUntil] if the bank is over its allowance.
	HeldUntil time.Time
	// AwaitsProbe is set if a task was left out until another provider has been probed.
	AwaitsProbe bool
	// NextDue is the earliest time among the pending tasks, or zero if there is none.
	NextDue time.Time
	// Batch is the tasks that are due, and NextRetry the earliest time among the
	// rest. They are needed only where Batching applies.
	Batching  Batching
	Batch     Batch
	NextRetry time.Time
}

// Finish decides what follows a round, and updates op to match.
func (p Policy) Finish(op *Operation, r Result, now time.Time) Reply {
	woken := op.Woken
	op.Fence, op.LeaseUntil, op.Woken = 0, time.Time{}, false
	if op.Cause == Paused || op.Cause == Crowded || op.Cause == OverAllowance {
		op.Cause = "" // it is set again below if it still holds
	}
	if r.Progress {
		op.Retries, op.Cause, op.LastError = 0, "", ""
	}
	class := p.classFor(op.Kind, r.Failure)
	if class != "" && class != Interrupted {
		op.Cause, op.LastError = string(class), r.Failure.Detail
	}

	var until time.Time
	switch {
	case class == Integrity:
		op.Owner, op.Failed = "", true
		return Reply{Verb: Fail}
	case r.NextDue.IsZero():
		return Reply{Verb: Done}
	case r.Refusal == Paused:
		op.Cause, op.LastError, until = Paused, "the bank or its tenant is paused", now.Add(p.BackoffCap)
	case r.Refusal == Crowded && !woken:
		// The time is only for the case that the call which would wake it is lost.
		op.Cause, op.Owner, op.BatchUntil = Crowded, "", now.Add(p.Lease)
		return Reply{Verb: Wait}
	case r.OverBudget:
		// The message returns within one BackoffCap even if midnight is far off.
		// That removes it from the stream if a wake has given op another owner.
		op.Cause, op.LastError = OverBudget, "the bank or its tenant has spent its tokens for today"
		until = now.Add(min(midnight(now).Sub(now), p.BackoffCap))
	case class == "" && !woken && r.Batching.hold(op, r.Batch, now):
		if until = r.NextRetry; until.IsZero() {
			op.Owner = ""
			return Reply{Verb: Wait}
		}
	default:
		until = p.backOff(op, class, r.NextDue, now)
	}
	if r.AwaitsProbe && !r.Progress {
		until = later(until, now.Add(min(p.GuardDelay(), p.ProbeInterval)))
	}
	if r.HeldUntil.After(now) && !op.HeldBySettings() {
		until, op.Cause = later(until, r.HeldUntil), OverAllowance
		op.LastError = cmp.Or(op.LastError, "the bank has used its allowance for failed calls")
	}
	if woken || !until.After(now) {
		op.Owner = ""
		return Reply{Verb: Yield}
	}
	op.NotBefore = until
	return Reply{Park, until.Sub(now)}
}

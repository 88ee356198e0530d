package policy

import (
	"slices"
	"time"
)

// OverBudget is the [Operation.Cause] of a bank that has spent its day's tokens.
const OverBudget = "over_budget"

// An Operation is the state of one bank's work of one kind. It exists while
// that work is owed.
type Operation struct {
	Kind Kind
	// Owner is the identity of the message that carries it, or empty.
	Owner string
	// Fence names the round that may write, until another takes its place.
	Fence      int64
	LeaseUntil time.Time
	Retries    int
	NotBefore  time.Time
	// Woken tells the running round to yield instead of parking.
	Woken  bool
	Failed bool
	// Cause is the class of the last failure, or [OverBudget].
	Cause     string
	LastError string
	// Sweeps counts the requests sent for it since one last arrived.
	Sweeps int
}

// A Verb is what to do with a request.
type Verb string

// The verbs.
const (
	Run      Verb = "run"      // the lease is taken: run one round
	Done     Verb = "done"     // nothing is owed: delete the operation, and ack
	Collapse Verb = "collapse" // another message owns it, or it has failed: ack
	Ignore   Verb = "ignore"   // another worker is running it: send nothing
	Park     Verb = "park"     // nak with the delay
	Yield    Verb = "yield"    // publish a fresh request, then ack
	Fail     Verb = "fail"     // terminate the message
)

// A Reply is the answer to a request.
type Reply struct {
	Verb  Verb
	Delay time.Duration
}

// freeTakeovers is how many retries an endless operation may have and still be
// taken over at once. Past that it backs off, as no cap stops its crash loop.
const freeTakeovers = 3

// Claim decides about the delivery of a request, and updates op to match. The
// fence must never have been used before.
func (p Policy) Claim(op *Operation, message string, fence int64, now time.Time) Reply {
	if op.Failed || op.Owner != "" && op.Owner != message {
		return Reply{Verb: Collapse}
	}
	op.Owner, op.Sweeps = message, 0
	if op.LeaseUntil.After(now) {
		return Reply{Verb: Ignore}
	}
	if !op.LeaseUntil.IsZero() {
		if op.Kind.endless() && op.Retries >= freeTakeovers {
			op.NotBefore = now.Add(p.Backoff(op.Retries))
		}
		op.Retries++
		op.Cause, op.LastError = string(Unavailable), "a worker's lease ran out"
		op.Fence, op.LeaseUntil = 0, time.Time{}
	}
	if op.NotBefore.After(now) {
		return Reply{Park, op.NotBefore.Sub(now)}
	}
	op.Fence, op.LeaseUntil, op.NotBefore, op.Woken = fence, now.Add(p.Lease), time.Time{}, false
	return Reply{Verb: Run}
}

// A Result is how a round went.
type Result struct {
	// Progress is set if any task was completed.
	Progress bool
	// Failure is the last that a call met, or has no class.
	Failure Failure
	// OverBudget is set if the bank's own budget stopped the round.
	OverBudget bool
	// NextDue is the earliest time among the tasks still owed, or zero if none is.
	NextDue time.Time
}

// Finish decides what follows a round, and updates op to match.
func (p Policy) Finish(op *Operation, r Result, now time.Time) Reply {
	woken := op.Woken
	op.Fence, op.LeaseUntil, op.Woken = 0, time.Time{}, false
	if r.Progress {
		op.Retries, op.Cause, op.LastError = 0, "", ""
	}
	class := p.class(op.Kind, r.Failure.Class)
	if class != "" && class != Interrupted {
		op.Cause, op.LastError = string(class), r.Failure.Detail
	}

	until := r.NextDue
	switch {
	case class == Integrity:
		op.Owner, op.Failed = "", true
		return Reply{Verb: Fail}
	case r.NextDue.IsZero():
		return Reply{Verb: Done}
	case r.OverBudget:
		// Looking again within one cap also clears away the messages of owners
		// that a wake has displaced.
		op.Cause, op.LastError = OverBudget, "the bank has spent its tokens for today"
		until = now.Add(min(midnight(now).Sub(now), p.BackoffCap))
	case class == Unavailable && op.Kind.endless():
		// If all that is owed waits even longer, it is a fact that has gone on
		// failing while its bank made progress. That is no outage of the bank's.
		if backoff := now.Add(p.Backoff(op.Retries)); !until.After(backoff) {
			until = backoff
			op.Retries++
		}
	case class == Unavailable || class == BadOutput || class == Refused:
		op.Retries++
	}
	if woken || !until.After(now) {
		op.Owner = ""
		return Reply{Verb: Yield}
	}
	op.NotBefore = until
	return Reply{Park, until.Sub(now)}
}

// Wake makes op due now, keeping its retries. It reports whether a request
// must be published; a round that is running will publish its own.
func (op *Operation) Wake(now time.Time) bool {
	if op.LeaseUntil.After(now) {
		op.Woken = true
		return false
	}
	op.Owner, op.NotBefore, op.Failed = "", time.Time{}, false
	return true
}

// Owe records that op has gained a task, and reports whether a request must be
// published. A new task does not cut short the backoff of an endless kind, or a
// busy bank would hammer a provider that is down.
func (op *Operation) Owe(now time.Time) bool {
	backingOff := op.Kind.endless() && (op.Retries > 0 || op.Cause == OverBudget)
	if op.Failed || op.NotBefore.After(now) && !backingOff {
		return op.Wake(now)
	}
	return false
}

// SweepAt is when op, if nothing touches it after now, is presumed to have lost
// its message, or zero for never. The grace is two leases, and doubles with each
// sweep, since the message may just be far back in a long queue.
func (p Policy) SweepAt(op Operation, now time.Time) time.Time {
	if op.Failed {
		return time.Time{}
	}
	due := slices.MaxFunc([]time.Time{now, op.NotBefore, op.LeaseUntil}, time.Time.Compare)
	return due.Add(2 * p.Lease << min(op.Sweeps, maxDoublings))
}

const maxDoublings = 6

package policy

import "time"

// Claim decides about the delivery of a request for op, and updates op to match.
//
// One message owns an operation at a time: the first to arrive while it has no
// owner. Every other request is collapsed, which means that it is acked and changes
// nothing. So a bank has one chain of retries however many requests arrive, and no
// request cuts a backoff short. Nothing is lost, because the work is the operation's
// tasks in Postgres and not the message.
//
// message identifies the request across its deliveries. fence names the round
// that may start, and must never have been used before.
func (p Policy) Claim(op *Operation, message string, fence int64, now time.Time) Reply {
	if op.Failed || op.Owner != "" && op.Owner != message {
		return Reply{Verb: Collapse}
	}
	op.Owner, op.Sweeps = message, 0
	if op.running(now) {
		return Reply{Verb: Ignore}
	}
	if leaseRanOut := !op.LeaseUntil.IsZero(); leaseRanOut {
		p.takeOver(op, now)
	}
	if op.NotBefore.After(now) {
		return Reply{Park, op.NotBefore.Sub(now)}
	}
	op.Fence, op.LeaseUntil, op.NotBefore, op.Woken = fence, now.Add(p.Lease), time.Time{}, false
	op.Batched, op.BatchUntil = 0, time.Time{}
	return Reply{Verb: Run}
}

// Wake makes op due now, keeping its retries. It takes op from its owner, so a
// new request wins and the parked message is collapsed when it returns. It reports
// whether that request must be published; a running round publishes its own.
func (op *Operation) Wake(now time.Time) bool {
	op.Batched, op.BatchUntil = 0, time.Time{}
	if op.running(now) {
		op.Woken = true
		return false
	}
	op.Owner, op.NotBefore, op.Failed = "", time.Time{}, false
	return true
}

// AddTask records that op has gained a task, and reports whether a request must
// be published. Usually none is needed, as the owner will find the task.
func (op *Operation) AddTask(now time.Time) bool { return op.overlooksNewTasks(now) && op.Wake(now) }

// overlooksNewTasks reports whether op must be woken for a new task. A parked one
// is, so that a new event does not wait for another's retry. An endless kind that is
// backing off stays parked, or a busy bank would keep calling a provider that is down.
func (op *Operation) overlooksNewTasks(now time.Time) bool {
	backingOff := op.Kind.traits().endless && (op.Retries > 0 || op.Cause == OverBudget) && op.Cause != OverAllowance
	return op.Failed || op.NotBefore.After(now) && !backingOff && op.Cause != Paused
}

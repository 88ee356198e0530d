package policy

import "time"

// Batching makes new tasks wait for others, so that they share a call and its
// instructions are paid for once. An operation runs as soon as a call is full, its
// oldest task has waited long enough, or its bank is flushed.
//
// Only tasks that have never been tried wait. The wait is a time in Postgres with
// no parked message, since JetStream can't time one message for each of very many banks.
//
// The zero value never waits.
type Batching struct {
	Wait time.Duration
	// Size is how many tasks fill a call.
	Size int
}

// A Batch is the tasks of an operation that are due.
type Batch struct {
	// Tasks counts them, at least up to [Batching.Size].
	Tasks int
	// Oldest is when the first was added, and Tried is set if any has been in a call.
	Oldest time.Time
	Tried  bool
}

// Applies reports whether op's new tasks may have to wait.
func (b Batching) Applies(op *Operation) bool {
	return b.Wait > 0 && b.Size > 0 && op.Kind.traits().batches && !op.Flushed
}

// hold makes op wait if its batch should, and reports whether it does.
func (b Batching) hold(op *Operation, batch Batch, now time.Time) bool {
	full := batch.Tasks >= b.Size && !op.Kind.traits().callEach
	until := batch.Oldest.Add(b.Wait)
	if !b.Applies(op) || batch.Tasks == 0 || batch.Tried || full || !until.After(now) {
		return false
	}
	op.Batched, op.BatchUntil = batch.Tasks, until
	return true
}

// Add records that op has gained a task, and reports whether a request must be
// published. It is [Operation.AddTask] with the wait. created is set if op is new.
func (b Batching) Add(op *Operation, created bool, now time.Time) bool {
	batch := Batch{Tasks: 1, Oldest: now}
	if !op.BatchUntil.IsZero() {
		if op.Cause == Crowded {
			return false // it waits for room, and not for more tasks
		}
		batch = Batch{Tasks: op.Batched + 1, Oldest: op.BatchUntil.Add(-b.Wait)}
	} else if !created && !op.overlooksNewTasks(now) {
		return false
	}
	return !b.hold(op, batch, now) && op.Wake(now)
}

// Flush ends op's wait, and keeps it from waiting again until it has nothing
// pending. It reports whether a request must be published. It cuts no retry short.
func (op *Operation) Flush(now time.Time) bool {
	op.Flushed = op.Kind.traits().batches
	return !op.BatchUntil.IsZero() && op.Wake(now)
}

// Follow passes a flush on from op's bank's operation of another kind, if that is
// an earlier stage. So the facts of flushed events don't wait either.
func (op *Operation) Follow(other *Operation) {
	if other.Flushed && other.Kind.stage() < op.Kind.stage() {
		op.Flushed = op.Kind.traits().batches
	}
}

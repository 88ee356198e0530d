package policy

import "time"

// A RetryState is what the rules remember about one task: a chunk, a fact, a
// mental model or a webhook.
type RetryState = Task

// Task is the former name of [RetryState]. It stays the defined type, since package
// persistence has a field of this name and type.
//
// Deprecated: Use [RetryState].
type Task struct {
	NotBefore time.Time
	// Attempts counts the failed calls that it was charged for.
	Attempts int
	// Strikes counts the provider's failures that it was part of. They cost it
	// no attempt, though it may have caused them.
	Strikes int
	// Throttles counts the rate limits that it met while other calls were answered.
	Throttles int
	// MaxBatch limits the tasks in its next call; 0 is no limit.
	MaxBatch int
	// MaxRelated limits the observations or earlier turns shown beside it; -1 is no limit.
	MaxRelated int
	// Cause and Error describe its last failure.
	Cause Class
	Error string
	// DoubtedAt is the time of its last attempt, for as long as a probe has yet to
	// show whether the task or the provider was at fault.
	DoubtedAt time.Time
	GaveUp    bool
	// Replays counts the times that it was put back with no operator.
	Replays int
}

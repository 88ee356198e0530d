package policy

import "time"

// Task is the former name of [RetryState].
//
// Deprecated: Use [RetryState].
type Task = RetryState

// Owe is the former name of [Operation.AddTask].
//
// Deprecated: Use [Operation.AddTask].
func (op *Operation) Owe(now time.Time) bool { return op.AddTask(now) }

package policy

import "time"

// Owe is the former name of [Operation.AddTask].
//
// Deprecated: Use [Operation.AddTask].
func (op *Operation) Owe(now time.Time) bool { return op.AddTask(now) }

package memory

// Task is the former name of [Purpose].
//
// Deprecated: Use [Purpose].
type Task = Purpose

// Package redo brings back what Postgres has lost in a failover or a restore.
//
// An epoch is a stretch of time in which Postgres can't have lost a commit. Any restart,
// failover or restore ends it, and every transaction of a worker then fails until the next
// one has been recovered:
//
//	Begin: skip the ids that may have been used ─► Missing: which entries have no receipt?
//	    ─► Apply: each of those, in the order of their receipts ─► Save: the checkpoint
//
// Only the entries that are from another epoch and past the checkpoint can be missing.
// Receipts and the checkpoint are rows, so they go back exactly as far as the data does.
//
// Any number of workers may recover at once, and any may die. They all go through the
// same entries in the same order, and a receipt can be stored only once.
package redo

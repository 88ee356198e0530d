// Package kinds holds the SQL of each kind of operation, one file each: what a
// round loads for its tasks, and what it saves of their answers.
//
// Package round runs every kind in the same way, and asks this one only through
// [Of]. A kind that is not listed there needs no file: its task is a payload to
// deliver, and nothing is saved of the answer. A webhook is such a kind.
package kinds

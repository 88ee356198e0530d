// Package round runs the database's side of a round: one bounded turn at an
// operation, under a lease. It treats every kind alike, and leaves what differs to
// package kinds.
//
// A round is three transactions, and none is open during its model call:
//
//	Claim: take the lease, load tasks ─► Admit: reserve tokens, record the attempt
//	    ─► (the call) ─► Commit: save or judge, settle, decide the reply
//
// A round writes only while its fence is the operation's. Fences come from one
// sequence, so a worker that froze and lost its lease can save nothing, even if
// the operation has since been deleted and made again.
//
// Concurrent rounds share these transactions, whose statements work on arrays.
package round

// Package persistence keeps retaind's state in Postgres. A [Store] reads it and
// sets it up, and a [Writer] changes the banks and the fleet. A program that
// embeds a worker needs only [Open]: the Writer is package consumer's to drive.
//
// These hold in every transaction:
//
//   - A change to a bank starts by locking the bank's row, and reads what it
//     decides on in later statements, whose snapshots are taken under that lock.
//     So work can't be owed between a round's last look and its operation's deletion.
//   - Locks are taken in one order: banks by name, the fleet, the ledger by key.
//   - Owed work, its operation and its outcomes commit with the data that causes them.
//   - A round writes only while its fence is the operation's. Fences come from one
//     sequence.
//   - Time is the database's, and decisions are those of package policy.
//   - Nothing outlives the transaction, be it a lock, a setting or a LISTEN, so a
//     pooler in transaction mode works.
//
// A round is three transactions, with none open during its model call:
//
//	Claim: take the lease, load tasks ─► Admit: reserve tokens, record the attempt
//	    ─► (the call) ─► Commit: save or judge, settle, decide the reply
//
// Concurrent rounds share these transactions, whose statements work on arrays.
package persistence

// Package queue keeps the pending work: tasks, the operations that group them by
// bank and kind, and the outbox of outcomes. It also gives every other package
// its transaction, [Tx].
//
// These hold in every transaction:
//
//   - A change to a bank starts by locking the bank's row, and reads what it decides
//     on in later statements, whose snapshots are taken under that lock. So no task can
//     be added between a round's last look and the deletion of its operation.
//   - Locks are taken in one order: banks by name, the fleet, limits, the ledger by key.
//   - No transaction waits long for a bank while it has a connection or other banks (lock.go).
//   - Tasks, their operations and outcomes commit with the data that causes them.
//   - Its outcomes name every observation that it has changed or removed (changes.go).
//   - What is accepted from the outside is given to [Tx.Keep], so that it outlasts a failover.
//   - Time is the database's, and decisions are those of package policy.
package queue

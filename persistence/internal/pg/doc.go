// Package pg is how retaind talks to Postgres: the pool, transactions whose
// statements travel together, and rows bound to structs by column name. It knows
// no table.
//
// A [Tx] queues statements and sends them on [Tx.Flush], so a step of a
// transaction costs one round trip however many statements it has. Whatever a
// queued statement reads is there only after that flush.
//
// The pool replaces connections that have gone silent, and those to a server that
// has turned read-only. It cuts off no statement that is only slow.
//
// Nothing outlives a transaction, be it a lock, a setting or a LISTEN, so a
// pooler in transaction mode works.
package pg

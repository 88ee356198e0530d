// Package persistence keeps retaind's state in Postgres. A [Store] reads it and
// sets it up, and a [Writer] changes the banks and the fleet. A program that
// embeds a worker needs only [Open] or [New]: the Writer is package consumer's to drive.
//
// This package is only a face. The work is done in internal/, where each package
// has one job and imports only those below it:
//
//	redo     applies again what a failover or a restore has lost
//	access   keeps the keys, and the dashboard's sessions
//	archive  exports and imports banks
//	ingest   stores retain messages
//	reindex  makes searchable what older workers stored
//	rebuild  derives a bank again from its events
//	erase    forgets text, and all that was derived from it
//	settings changes what operators and workers' environments have set
//	round    claims an operation, admits its calls and commits their results
//	kinds    loads and saves the tasks of each kind of operation
//	search   recalls, with the index terms of package terms
//	ledger   keeps the breaker, the budgets and the usage
//	queue    keeps tasks, operations and the outbox, under the banks' locks
//	journal  is the format of the changes that are kept for redo
//	schema   creates and upgrades the tables, and indexes large banks' vectors
//	pg       runs transactions, and binds rows to structs by column name
//
// Start with queue, whose documentation has the rules that every transaction keeps.
package persistence

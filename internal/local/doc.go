// Package local runs a private Postgres and a private NATS, so that retaind
// and its tests need no set-up.
//
// Both listen on loopback only, keep their data in one directory that has one
// user at a time, and end when the process that started them ends, even by
// SIGKILL. NATS runs in that process. Postgres is a child, laid out as:
//
//	lock           held by the process that called StartPostgres
//	password       of the postgres role
//	postgres.log   what the latest start printed
//	cluster/       locked for as long as any Postgres process lives
//	cluster/init/  a data directory that initdb has not finished
//	cluster/data/  the data directory, renamed from init/ once it is whole
package local

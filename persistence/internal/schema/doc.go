// Package schema creates and upgrades the tables, and checks that a database is
// one that this release may use.
//
// A released migration is never edited. A new one must leave the tables usable by
// the workers of the last release, which keep running during a rolling upgrade, or
// else raise installation.oldest_worker so that they refuse to start.
package schema

// Package auth decides who is calling, and what they may do. The API and the dashboard
// share it, so that a key opens the same things in both.
//
// A [Caller] holds the fleet's token, or a key with some [Access] to one tenant or one
// bank. Each route and page states a [Need], and [Need.Admit] is the one check that
// compares the two. The zero Caller may do nothing, and the zero Need admits nobody.
//
// A [Keyring] turns a presented key into its Caller, and keeps three promises:
//
//   - A key that is in use is checked in memory.
//   - No key is trusted on a reading of Postgres that is more than five seconds old. So
//     a revoked key dies within that time, even on a worker that can't reach Postgres.
//   - Keys that don't exist take no memory, and share one query at a time.
package auth

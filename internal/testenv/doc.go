// Package testenv gives tests real servers.
//
// Call [Main] from TestMain. A test then gets a database of its own from
// [Database], on a Postgres that the test binary shares, and a NATS server of its own
// from [NATS], so tests can run in parallel. Put a [Proxy] in front of either to cause
// an outage, and wait for a condition with [Eventually] instead of sleeping.
//
// Postgres is started on first use. Set TEST_DATABASE_URL to use a server of
// yours instead; its role must be allowed to create databases.
package testenv

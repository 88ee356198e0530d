package testenv

import (
	"net/url"
	"strings"
	"testing"
)

// Snapshot copies a test's database, and returns a function that puts the copy in its place.
// To its clients that is a failover to a replica that got no further. Both cut its connections.
func Snapshot(t testing.TB, database string) (fallBack func()) {
	t.Helper()
	server, err := shared.get()
	if err != nil {
		t.Fatal(err)
	}
	u, err := url.Parse(database)
	if err != nil {
		t.Fatal(err)
	}
	name, snapshot := strings.TrimPrefix(u.Path, "/"), newName()
	run := func(statements ...string) {
		t.Helper()
		for _, statement := range statements {
			if err := execute(server, statement); err != nil {
				t.Fatalf("%s: %v", statement, err)
			}
		}
	}
	t.Cleanup(func() { run("DROP DATABASE IF EXISTS " + snapshot) })
	// A connection that was just being made can slip past the first of these, and outlast the second.
	run("ALTER DATABASE " + name + " ALLOW_CONNECTIONS false")
	Eventually(t, "a copy of the database", func() bool {
		run("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '" + name + "'")
		return execute(server, "CREATE DATABASE "+snapshot+" TEMPLATE "+name) == nil
	})
	run("ALTER DATABASE " + name + " ALLOW_CONNECTIONS true")
	return func() {
		t.Helper()
		Eventually(t, "the database to be dropped", func() bool { return dropDatabase(server, name) == nil })
		run("CREATE DATABASE " + name + " TEMPLATE " + snapshot)
	}
}

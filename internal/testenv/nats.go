package testenv

import (
	"testing"

	"github.com/retaind/retaind/internal/local"
)

// NATS returns the URL of a new JetStream server, which stops with the test.
func NATS(t testing.TB) string {
	t.Helper()
	server, err := local.StartNATS(local.NATSConfig{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Stop(); err != nil {
			t.Error(err)
		}
	})
	return server.URL()
}

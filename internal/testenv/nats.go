package testenv

import (
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/retaind/retaind/internal/local"
)

// NATS returns the URL of a new JetStream server, which stops with the test.
func NATS(t testing.TB) string {
	t.Helper()
	broker, err := local.StartNATS(local.NATSConfig{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := broker.Stop(); err != nil {
			t.Error(err)
		}
	})
	return broker.URL()
}

// NATSWith returns the host and port of a server with the given options, such as
// users or TLS. It stops with the test.
func NATSWith(t testing.TB, opts *server.Options) string {
	t.Helper()
	opts.Host, opts.Port, opts.NoSigs, opts.NoLog = "127.0.0.1", server.RANDOM_PORT, true, true
	opts.AuthTimeout, opts.TLSTimeout = waitLimit.Seconds(), waitLimit.Seconds()
	broker, err := server.NewServer(opts)
	if err != nil {
		t.Fatal(err)
	}
	broker.Start()
	t.Cleanup(func() { broker.Shutdown(); broker.WaitForShutdown() })
	if !broker.ReadyForConnections(waitLimit) {
		t.Fatal("NATS did not start")
	}
	return broker.Addr().String()
}

package local

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

// quietPort is free, and below those that the system hands out by itself, so
// it stays free during a restart.
func quietPort(t *testing.T) int {
	t.Helper()
	for range 100 {
		if port, err := availablePort(20000 + rand.IntN(10000)); err == nil {
			return port
		}
	}
	t.Fatal("no free port")
	return 0
}

func startNATS(t *testing.T, cfg NATSConfig) (*NATS, jetstream.JetStream) {
	t.Helper()
	n, err := StartNATS(cfg)
	must(t, err)
	t.Cleanup(func() { must(t, n.Stop()) })
	conn, err := nats.Connect(n.URL(), nats.NoReconnect())
	must(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	must(t, err)
	return n, js
}

func TestNATSKeepsItsMessagesAndURLAcrossRestarts(t *testing.T) {
	t.Parallel()
	cfg := NATSConfig{Dir: filepath.Join(t.TempDir(), "with space"), Port: quietPort(t), SyncAlways: true}
	first, js := startNATS(t, cfg)
	_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "kept"})
	must(t, err)
	_, err = js.Publish(t.Context(), "kept", []byte("hello"))
	must(t, err)
	must(t, first.Stop())

	second, js := startNATS(t, cfg)
	if want := "nats://127.0.0.1:" + strconv.Itoa(cfg.Port); second.URL() != want {
		t.Errorf("URL = %s, want %s", second.URL(), want)
	}
	stream, err := js.Stream(t.Context(), "kept")
	must(t, err)
	msg, err := stream.GetMsg(t.Context(), 1)
	must(t, err)
	if string(msg.Data) != "hello" {
		t.Errorf("got %q", msg.Data)
	}
}

func TestFailedNATSStartNamesItsCause(t *testing.T) {
	t.Parallel()
	cfg := NATSConfig{Dir: t.TempDir(), Port: quietPort(t)}
	startNATS(t, cfg)
	_, err := StartNATS(NATSConfig{Dir: cfg.Dir})
	wantError(t, err, cfg.Dir+" is in use")

	other := t.TempDir()
	_, err = StartNATS(NATSConfig{Dir: other, Port: cfg.Port})
	wantError(t, err, "port "+strconv.Itoa(cfg.Port)+" is not available")

	must(t, os.WriteFile(filepath.Join(other, "jetstream"), nil, 0o600))
	_, err = StartNATS(NATSConfig{Dir: other})
	wantError(t, err, "not a directory")
}

package testenv_test

import (
	"context"
	"errors"
	"net/url"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/retaind/retaind/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func execute(t *testing.T, database, statement string) error {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), database)
	if err != nil {
		return err
	}
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), statement)
	return err
}

func TestEachDatabaseIsEmptyAndDroppedAfterwards(t *testing.T) {
	t.Parallel()
	var inner string
	for _, name := range []string{"first", "second"} {
		t.Run(name, func(t *testing.T) {
			inner = testenv.Database(t)
			if err := execute(t, inner, "CREATE TABLE mine ()"); err != nil {
				t.Fatal(err)
			}
		})
		if execute(t, inner, "SELECT 1") == nil {
			t.Errorf("the %s database outlived its test", name)
		}
	}
}

func TestEachNATSHasItsOwnJetStream(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"A", "B"} {
		conn, err := nats.Connect(testenv.NATS(t))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(conn.Close)
		js, err := jetstream.New(conn)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: name, Subjects: []string{"same"}}); err != nil {
			t.Fatal(err)
		}
	}
}

func TestCutProxyLetsNothingThroughUntilRestored(t *testing.T) {
	t.Parallel()
	database, err := url.Parse(testenv.Database(t))
	if err != nil {
		t.Fatal(err)
	}
	proxy := testenv.Proxy(t, database.Host)
	database.Host = proxy.Addr()
	conn, err := pgx.Connect(t.Context(), database.String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())

	proxy.Cut()
	if conn.Ping(t.Context()) == nil {
		t.Error("an open connection survived the cut")
	}
	if execute(t, database.String(), "SELECT 1") == nil {
		t.Error("a new connection got through the cut")
	}
	proxy.Restore()
	if err := execute(t, database.String(), "SELECT 1"); err != nil {
		t.Errorf("after Restore: %v", err)
	}
}

func TestASilentProxyNeitherAnswersNorHangsUp(t *testing.T) {
	t.Parallel()
	database, err := url.Parse(testenv.Database(t))
	if err != nil {
		t.Fatal(err)
	}
	proxy := testenv.Proxy(t, database.Host)
	database.Host = proxy.Addr()
	conn, err := pgx.Connect(t.Context(), database.String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	hangs := func(what string, do func(context.Context) error) {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		if err := do(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s: got %v, want no answer", what, err)
		}
	}

	proxy.Silence()
	hangs("a new connection", func(ctx context.Context) error { _, err := pgx.Connect(ctx, database.String()); return err })
	proxy.Restore()
	hangs("the old connection", conn.Ping)
	if err := execute(t, database.String(), "SELECT 1"); err != nil {
		t.Errorf("after Restore: %v", err)
	}
}

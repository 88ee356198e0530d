package persistence_test

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/persistence"
)

// A proxied store checks its links often, and has a direct connection beside it.
type proxied struct {
	*persistence.Store
	*testenv.TCPProxy
	t      *testing.T
	direct *pgx.Conn
}

func (p proxied) check(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func newProxied(t *testing.T, encrypted bool) proxied {
	t.Parallel()
	p := proxied{t: t}
	u, err := url.Parse(testenv.Database(t))
	p.check(err)
	p.direct, err = pgx.Connect(t.Context(), u.String())
	p.check(err)
	t.Cleanup(func() { _ = p.direct.Close(context.Background()) })
	if encrypted {
		u.Host, u.RawQuery = p.encrypt(u.Host), "sslmode=require&sslnegotiation=direct"
	}
	p.TCPProxy = testenv.Proxy(t, u.Host)
	u.Host = p.Addr()
	p.Store, err = persistence.OpenWith(t.Context(), persistence.Connection{URL: u.String, LinkCheck: 200 * time.Millisecond})
	p.check(err)
	t.Cleanup(func() { p.Cut(); p.Close() })
	return p
}

// encrypt returns an address that speaks TLS, and passes what it gets on to the server.
func (p proxied) encrypt(server string) string {
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: certified.TLS.Certificates, NextProtos: []string{"postgresql"}})
	p.check(err)
	p.t.Cleanup(func() { _ = listener.Close() })
	pipe := func(to, from net.Conn) { _, _ = io.Copy(to, from); _, _ = to.Close(), from.Close() }
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if plain, err := net.Dial("tcp", server); err == nil {
				go pipe(plain, client)
				go pipe(client, plain)
			}
		}
	}()
	return listener.Addr().String()
}

// begin runs a query that has no deadline, and returns a function that waits for its result.
func (p proxied) begin(sql string, args map[string]any) (result func() error) {
	done := make(chan error, 1)
	go func() { done <- p.ReadJSON(p.t.Context(), sql, args, func([]byte) error { return nil }) }()
	return func() error {
		testenv.Eventually(p.t, "the query ends", func() bool { return len(done) > 0 })
		return <-done
	}
}

func (p proxied) untilLocks(n int) {
	testenv.Eventually(p.t, "the advisory locks are as expected", func() (ok bool) {
		p.check(p.direct.QueryRow(p.t.Context(), `SELECT count(*) = $1 FROM pg_locks WHERE locktype = 'advisory'
			AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`, n).Scan(&ok))
		return ok
	})
}

func TestASlowStatementIsNotTakenForADeadLink(t *testing.T) {
	p := newProxied(t, true)
	p.check(p.begin(`SELECT pg_sleep(2)`, nil)())
}

func TestASilentLinkIsGivenUpAndItsLocksAreFreed(t *testing.T) {
	p := newProxied(t, true)
	_, err := p.direct.Exec(t.Context(), `SELECT pg_advisory_lock(2)`)
	p.check(err)
	// Only the end of its backend frees the first lock.
	result := p.begin(`SELECT pg_advisory_lock(1), pg_advisory_xact_lock(2)`, nil)
	p.untilLocks(3)
	p.Silence()
	p.Restore()
	_, err = p.direct.Exec(t.Context(), `SELECT pg_advisory_unlock(2)`)
	p.check(err)
	if err := result(); err == nil || !strings.Contains(err.Error(), "gone silent") {
		t.Fatalf("got %v, want an error that names the silence", err)
	}
	p.check(p.begin(`SELECT 1`, nil)())
	p.untilLocks(0)
}

func TestAWriteThatASilentLinkBlocksIsGivenUp(t *testing.T) {
	p := newProxied(t, false)
	const sql = `SELECT length(@text::text)`
	p.check(p.begin(sql, map[string]any{"text": ""})())
	text := strings.Repeat("x", 16<<20) // more than the sockets hold
	p.Silence()
	p.Restore()
	// The pool may find out first, with its ping of a connection that has been idle.
	if err := p.begin(sql, map[string]any{"text": text})(); err != nil && !strings.Contains(err.Error(), "gone silent") {
		t.Fatal(err)
	}
	p.check(p.Ping(t.Context()))
}

//go:build unix

package local

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	embeddedpostgres "github.com/fergusstrange/embedded-postgres/v2"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

var quick = map[string]string{"fsync": "off"}

func startPostgres(t *testing.T, cfg PostgresConfig) *Postgres {
	t.Helper()
	if cfg.Settings == nil {
		cfg.Settings = quick
	}
	p, err := StartPostgres(t.Context(), cfg)
	must(t, err)
	t.Cleanup(func() { must(t, p.Stop()) })
	return p
}

// query returns the last value that the statements yield.
func query(t *testing.T, database, statements string) string {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), database)
	must(t, err)
	defer conn.Close(t.Context())
	results, err := conn.Exec(t.Context(), statements).ReadAll()
	must(t, err)
	if rows := results[len(results)-1].Rows; len(rows) > 0 {
		return string(rows[0][0])
	}
	return ""
}

func TestPostgresKeepsItsDataAndURLAcrossRestarts(t *testing.T) {
	t.Parallel()
	cfg := PostgresConfig{Dir: t.TempDir(), Port: quietPort(t)}
	first := startPostgres(t, cfg)
	query(t, first.URL(), "CREATE TABLE kept AS SELECT 'héllo 世界' AS word")
	idle, err := pgx.Connect(t.Context(), first.URL())
	must(t, err)
	defer idle.Close(t.Context())
	must(t, first.Stop())

	startPostgres(t, cfg)
	if got := query(t, first.URL(), "SELECT upper(word) || length(word) FROM kept"); got != "HÉLLO 世界8" {
		t.Errorf("got %q", got)
	}
}

func TestPostgresIsPrivate(t *testing.T) {
	t.Parallel()
	parent := t.TempDir()
	must(t, os.Chmod(parent, 0o700))
	dir := filepath.Join(parent, "data")
	p := startPostgres(t, PostgresConfig{Dir: dir, Settings: map[string]string{
		"fsync": "off", "work_mem": "7MB", "listen_addresses": "localhost", "unix_socket_directories": "/tmp",
	}})
	for setting, want := range map[string]string{"work_mem": "7MB", "listen_addresses": "127.0.0.1", "unix_socket_directories": ""} {
		if got := query(t, p.URL(), "SHOW "+setting); got != want {
			t.Errorf("%s = %q, want %q", setting, got, want)
		}
	}
	for path, want := range map[string]os.FileMode{parent: 0o700, dir: 0o700, filepath.Join(dir, "password"): 0o600} {
		info, err := os.Stat(path)
		must(t, err)
		if got := info.Mode().Perm(); got != want {
			t.Errorf("%s has mode %o, want %o", path, got, want)
		}
	}
	u, err := url.Parse(p.URL())
	must(t, err)
	u.User = url.UserPassword("postgres", "wrong")
	_, err = pgx.Connect(t.Context(), u.String())
	wantError(t, err, "password authentication failed")

	_, err = StartPostgres(t.Context(), PostgresConfig{Dir: dir})
	wantError(t, err, dir+" is in use")
	query(t, p.URL(), "SELECT 'the first user is unharmed'")
}

func TestFailedPostgresStartNamesItsCauseAndHarmsNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := startPostgres(t, PostgresConfig{Dir: dir})
	query(t, p.URL(), "CREATE TABLE kept AS SELECT 42 AS n")
	must(t, p.Stop())

	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	port := taken.Addr().(*net.TCPAddr).Port
	_, err = StartPostgres(t.Context(), PostgresConfig{Dir: dir, Port: port})
	wantError(t, err, "port "+strconv.Itoa(port), "address already in use")

	_, err = StartPostgres(t.Context(), PostgresConfig{Dir: dir, Settings: map[string]string{"no_such_setting": "1"}})
	wantError(t, err, "no_such_setting", "postgres.log")

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := StartPostgres(cancelled, PostgresConfig{Dir: dir}); !errors.Is(err, context.Canceled) {
		t.Errorf("with a cancelled context: %v", err)
	}

	if got := query(t, startPostgres(t, PostgresConfig{Dir: dir}).URL(), "SELECT n FROM kept"); got != "42" {
		t.Errorf("got %q", got)
	}
}

func TestPostgresStartsWhenAnotherProcessHasItsOldID(t *testing.T) {
	t.Parallel()
	cfg := PostgresConfig{Dir: t.TempDir()}
	pidFile := filepath.Join("cluster", "data", "postmaster.pid")
	must(t, startPostgres(t, cfg).Stop())
	other := t.TempDir()
	startPostgres(t, PostgresConfig{Dir: other})
	must(t, os.Link(filepath.Join(other, pidFile), filepath.Join(cfg.Dir, pidFile)))
	query(t, startPostgres(t, cfg).URL(), "SELECT 1")
}

func TestCancelledInitdbLeavesADirectoryThatWorks(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		_ = poll(ctx, func() (bool, error) { return inInitdb(dir), nil })
		cancel()
	}()
	if _, err := StartPostgres(ctx, PostgresConfig{Dir: dir, Settings: quick}); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	query(t, startPostgres(t, PostgresConfig{Dir: dir}).URL(), "SELECT 1")
}

func inInitdb(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "cluster", "init", "global", "pg_control"))
	return err == nil
}

func fakePrograms(t *testing.T, version string) string {
	t.Helper()
	bin := t.TempDir()
	for _, name := range []string{"postgres", "initdb"} {
		must(t, os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\necho '"+name+" (PostgreSQL) "+version+"'\n"), 0o755))
	}
	return bin
}

// Not parallel: a program cannot run while a concurrent fork holds it open for writing.
func TestProgramsMatchTheDataOrTheErrorSaysWhatToInstall(t *testing.T) {
	old, v17, v16 := fakePrograms(t, "9.6.24"), fakePrograms(t, "17.2"), fakePrograms(t, "16.4 (Debian 16.4-1)")
	dirs := slices.Values([]string{t.TempDir(), old, v17, v16})
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte("not the pinned archive"))
	}))
	defer mirror.Close()
	from := embeddedpostgres.DownloadProvider{CacheDir: t.TempDir(), BaseURL: mirror.URL, Client: mirror.Client()}

	for major, want := range map[string]string{"": v17, "16": v16} {
		got, err := firstOrDownload(t.Context(), dirs, from, major)
		if err != nil || got.bin != want {
			t.Errorf("for version %q got %q, %v; want %q", major, got.bin, err, want)
		}
	}
	_, err := firstOrDownload(t.Context(), dirs, from, "15")
	wantError(t, err, "Postgres 15", "SHA-256 mismatch", installCommand("15"))

	dir := t.TempDir()
	must(t, os.MkdirAll(filepath.Join(dir, "cluster", "data"), 0o700))
	must(t, os.WriteFile(filepath.Join(dir, "cluster", "data", "PG_VERSION"), []byte("16\n"), 0o600))
	for bin, want := range map[string]string{v17: "written by Postgres 16", t.TempDir(): "initdb"} {
		t.Setenv(binVariable, bin)
		_, err = StartPostgres(t.Context(), PostgresConfig{Dir: dir})
		wantError(t, err, binVariable, want)
	}
}

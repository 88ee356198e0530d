package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/procfs"

	"github.com/retaind/retaind/internal/local"
	"github.com/retaind/retaind/persistence"
)

// postgresSettings are the same for every arm.
var postgresSettings = map[string]string{
	"fsync": "on", "synchronous_commit": "on", "full_page_writes": "on",
	"shared_buffers": "1GB", "max_wal_size": "8GB", "checkpoint_timeout": "1h", "max_connections": "200",
}

// A bench is the Postgres that all runs share.
type bench struct {
	options
	progress   io.Writer
	dir        string
	postgres   *local.Postgres
	postmaster int
	admin      *pgxpool.Pool
	sites      int
}

func startBench(ctx context.Context, o options, progress io.Writer) (_ *bench, err error) {
	b := &bench{options: o, progress: progress}
	if b.dir, err = os.MkdirTemp("", "retaind-bench-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, b.close())
		}
	}()
	settings := maps.Clone(postgresSettings)
	if o.statements > 0 {
		settings["shared_preload_libraries"], settings["pg_stat_statements.track"] = "pg_stat_statements", "all"
		settings["pg_stat_statements.track_planning"] = "on"
	}
	if b.postgres, err = local.StartPostgres(ctx, local.PostgresConfig{Dir: b.dir, Settings: settings}); err != nil {
		return nil, err
	}
	if b.admin, err = pgxpool.New(ctx, b.postgres.URL()); err != nil {
		return nil, err
	}
	return b, b.admin.QueryRow(ctx, `SELECT split_part(pg_read_file('postmaster.pid'), E'\n', 1)::int`).Scan(&b.postmaster)
}

func (b *bench) close() (err error) {
	if b.admin != nil {
		b.admin.Close()
	}
	if b.postgres != nil {
		err = b.postgres.Stop()
	}
	return errors.Join(err, os.RemoveAll(b.dir))
}

func (b *bench) say(format string, args ...any) { fmt.Fprintf(b.progress, "… "+format+"\n", args...) }

// machine describes what the figures were taken on.
func (b *bench) machine(ctx context.Context) (string, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return "", fmt.Errorf("the benchmark reads CPU time and memory from Linux's /proc: %w", err)
	}
	cpus, cpuErr := proc.CPUInfo()
	load, loadErr := proc.LoadAvg()
	var postgres string
	err = b.admin.QueryRow(ctx, `SELECT format('Postgres %s with fsync %s and synchronous_commit %s',
		current_setting('server_version'), current_setting('fsync'), current_setting('synchronous_commit'))`).Scan(&postgres)
	if err := errors.Join(err, cpuErr, loadErr); err != nil {
		return "", err
	}
	return fmt.Sprintf("%d × %s, load %.1f at the start; %s; %s", runtime.NumCPU(), strings.TrimSpace(cpus[0].ModelName+" "+runtime.GOARCH),
		load.Load1, runtime.Version(), postgres), nil
}

// A site is what one run has to itself: a migrated database, and whatever the
// run starts beside it.
type site struct {
	*bench
	name, url string
	// db is for setting up and checking. No arm works through it.
	db      *pgxpool.Pool
	natsURL string
	closers []func() error
	// fail ends the run.
	fail context.CancelCauseFunc
}

// withSite calls use with a new site, and then stops and removes all of it.
func (b *bench) withSite(ctx context.Context, use func(context.Context, *site) error) (err error) {
	b.sites++
	s := &site{bench: b, name: "run" + strconv.Itoa(b.sites)}
	ctx, s.fail = context.WithCancelCause(ctx)
	defer s.fail(nil)
	defer func() { err = errors.Join(err, context.Cause(ctx), s.closeFrom(0)) }()
	if _, err := b.admin.Exec(ctx, "CREATE DATABASE "+s.name); err != nil {
		return err
	}
	s.onClose(func() error {
		_, err := b.admin.Exec(context.WithoutCancel(ctx), "DROP DATABASE "+s.name+" WITH (FORCE)")
		return err
	})
	address, err := url.Parse(b.postgres.URL())
	if err != nil {
		return err
	}
	address.Path = s.name
	s.url = address.String()
	if s.db, err = pgxpool.New(ctx, s.url); err != nil {
		return err
	}
	s.onClose(func() error { s.db.Close(); return nil })
	store, err := persistence.Open(ctx, s.url)
	if err != nil {
		return err
	}
	_, err = store.Migrate(ctx)
	if store.Close(); err != nil {
		return err
	}
	return use(ctx, s)
}

func (s *site) onClose(closer func() error) { s.closers = append(s.closers, closer) }

// closeFrom undoes all but the first n things that were started, the last first.
func (s *site) closeFrom(n int) (err error) {
	for ; len(s.closers) > n; s.closers = s.closers[:len(s.closers)-1] {
		err = errors.Join(err, s.closers[len(s.closers)-1]())
	}
	return err
}

func (s *site) openStore(ctx context.Context) (*persistence.Store, error) {
	store, err := persistence.Open(ctx, s.url)
	if err == nil {
		s.onClose(func() error { store.Close(); return nil })
	}
	return store, err
}

// dropCounts removes the triggers that keep each bank's counts.
func (s *site) dropCounts(ctx context.Context) error {
	_, err := s.db.Exec(ctx, `DO $$ DECLARE t record; BEGIN
		FOR t IN SELECT tgname, tgrelid::regclass AS owner FROM pg_trigger WHERE NOT tgisinternal LOOP
			EXECUTE format('DROP TRIGGER %I ON %s', t.tgname, t.owner);
		END LOOP; END $$`)
	return err
}

// one returns the single value that a query yields.
func one[T any](ctx context.Context, db interface {
	QueryRow(context.Context, string, ...any) pgx.Row
}, sql string, args ...any,
) (value T, err error) {
	err = db.QueryRow(ctx, sql, args...).Scan(&value)
	return value, err
}

// patience is far longer than anything should take.
const patience = 10 * time.Minute

// await polls until done says so.
func await(ctx context.Context, what string, every time.Duration, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		ok, err := done()
		if err == nil && !ok {
			err = sleep(ctx, every)
		}
		if err != nil {
			return fmt.Errorf("wait for %s: %w", what, err)
		} else if ok {
			return nil
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

package persistence

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// ErrNotFound reports that a bank has no such event or mental model.
var ErrNotFound = errors.New("not found")

// A Store is retaind's database. It is safe for concurrent use.
type Store struct {
	pool     *pgxpool.Pool
	borrowed bool // the pool is the caller's to close
}

// Open prepares a store without connecting to it. The URL may hold pgx's pool
// settings, such as pool_max_conns, which is 10 by default.
func Open(ctx context.Context, url string) (*Store, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// pgx's own error quotes the URL, and can't always find the password in a broken one.
		return nil, errors.New("not a Postgres URL such as postgres://user:password@host:5432/database")
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = 10
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 10 * time.Second
	}
	if !strings.Contains(url, "default_query_exec_mode") {
		config.BeforeConnect = new(pooler).adapt
	}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("open Postgres: %w", err)
	}
	return &Store{pool: pool}, nil
}

// Close releases the store's connections, unless its pool was given to [New].
func (s *Store) Close() {
	if !s.borrowed {
		s.pool.Close()
	}
}

// ReadJSON runs a query that changes nothing, and hands over each row as a JSON
// object, with its times in UTC. The query names its arguments as in @bank. Unlike
// the methods' results, the tables that it reads may differ in a later release.
func (s *Store) ReadJSON(ctx context.Context, sql string, args map[string]any, yield func(row []byte) error) error {
	// A batch is one transaction, so these settings end with it. Banks differ in
	// size by a factor of millions, and no one plan suits them all.
	var batch pgx.Batch
	batch.Queue(`SELECT set_config('transaction_read_only', 'on', true), set_config('TimeZone', 'UTC', true),
		set_config('jit', 'off', true), set_config('plan_cache_mode', 'force_custom_plan', true)`)
	batch.Queue(`SELECT to_json(item) FROM (`+sql+`) item`, pgx.NamedArgs(args)).Query(func(rows pgx.Rows) error {
		var row []byte
		_, err := pgx.ForEachRow(rows, []any{&row}, func() error { return yield(row) })
		return err
	})
	return s.pool.SendBatch(ctx, &batch).Close()
}

// Ping reports whether Postgres answers.
func (s *Store) Ping(ctx context.Context) error { return s.pool.Ping(ctx) }

// Address is the server's host and port, which are safe to log.
func (s *Store) Address() string {
	config := s.pool.Config().ConnConfig
	return net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port)))
}

// A pooler finds out, once, whether connections go through one such as
// PgBouncer, where a named prepared statement may not outlive its transaction.
type pooler struct {
	mu             sync.Mutex
	known, present bool
}

func (p *pooler) adapt(ctx context.Context, config *pgx.ConnConfig) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.known {
		conn, err := pgx.ConnectConfig(ctx, config)
		if err != nil {
			return err
		}
		// A pooler greets its clients with a process id of its own making.
		var pid uint32
		err = conn.QueryRow(ctx, "SELECT pg_backend_pid()", pgx.QueryExecModeSimpleProtocol).Scan(&pid)
		p.known, p.present = err == nil, pid != conn.PgConn().PID()
		if err := errors.Join(err, conn.Close(ctx)); err != nil {
			return err
		}
	}
	if p.present {
		config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	return nil
}

// IsDataError reports whether Postgres refused the data itself, so that sending
// it again can't help: a bad value, a violated constraint, or a size limit.
func IsDataError(err error) bool {
	return inClass(err, "22", "23", "54")
}

// IsRefusal reports whether Postgres is there and said no, as it does to a
// wrong password or a missing right, which waiting won't change.
func IsRefusal(err error) bool {
	return errors.Is(err, errUnusable) || inClass(err, "0A", "28", "3D", "3F", "42")
}

// Describe names what Postgres refused without its message, which may quote the data.
func Describe(err error) string {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err.Error()
	}
	return strings.TrimSpace(fmt.Sprintf("Postgres refused the data with SQLSTATE %s %s", refusal.Code, refusal.ConstraintName))
}

func inClass(err error, classes ...string) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.ContainsFunc(classes, func(class string) bool { return strings.HasPrefix(refusal.Code, class) })
}

package persistence

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
)

// A Store is retaind's database. It is safe for concurrent use.
type Store struct {
	pool     *pgxpool.Pool
	waiters  *queue.Waiters
	borrowed bool // the pool is the caller's to close
}

// Open prepares a store without connecting to it. The URL may hold pgx's pool
// settings, such as pool_max_conns, which is 10 by default.
func Open(ctx context.Context, url string) (*Store, error) {
	return OpenWith(ctx, Connection{URL: func() string { return url }})
}

// A Connection says how [OpenWith] reaches Postgres.
type Connection struct {
	// URL is asked again for each new connection, which takes its user and password
	// from it. The rest is read once, since a store must not change its database.
	URL func() string
	// LinkCheck is how long a statement may go unanswered before the store asks Postgres,
	// over a new connection, whether it is still running. If it is not, its connection is
	// dead, and is replaced. The default is 5 seconds.
	LinkCheck time.Duration
}

// OpenWith is [Open] for credentials that are rotated, or with another LinkCheck.
func OpenWith(ctx context.Context, c Connection) (*Store, error) {
	if c.URL == nil || c.LinkCheck < 0 {
		return nil, errors.New("a connection needs a URL, and a LinkCheck that is not negative")
	}
	pool, err := pg.Open(ctx, c.URL, cmp.Or(c.LinkCheck, 5*time.Second))
	if err != nil {
		return nil, err
	}
	return &Store{pool: pool, waiters: queue.NewWaiters()}, nil
}

// New returns a store on a pool that stays the caller's: [Store.Close] leaves it
// open. The pool's settings are taken as they are, so behind PgBouncer give it
// the query mode [pgx.QueryExecModeCacheDescribe], which [Open] picks by itself.
// Nor does the store replace its connections when they go silent or turn read-only.
func New(pool *pgxpool.Pool) *Store {
	return &Store{pool: pool, waiters: queue.NewWaiters(), borrowed: true}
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

// Ping reports whether Postgres answers and takes writes. If it takes none, the
// error is [ErrReadOnly].
func (s *Store) Ping(ctx context.Context) error {
	var readOnly bool
	if err := s.pool.QueryRow(ctx, `SELECT current_setting('transaction_read_only')::boolean`).Scan(&readOnly); err != nil || !readOnly {
		return err
	}
	return ErrReadOnly
}

// Address is the server's host and port, which are safe to log.
func (s *Store) Address() string {
	config := s.pool.Config().ConnConfig
	return net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port)))
}

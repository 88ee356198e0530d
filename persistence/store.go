package persistence

import (
	"context"
	"net"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/retaind/retaind/persistence/internal/pg"
)

// A Store is retaind's database. It is safe for concurrent use.
type Store struct {
	pool     *pgxpool.Pool
	borrowed bool // the pool is the caller's to close
}

// Open prepares a store without connecting to it. The URL may hold pgx's pool
// settings, such as pool_max_conns, which is 10 by default.
func Open(ctx context.Context, url string) (*Store, error) {
	pool, err := pg.Open(ctx, url)
	if err != nil {
		return nil, err
	}
	return &Store{pool: pool}, nil
}

// New returns a store on a pool that stays the caller's: [Store.Close] leaves it
// open. The pool's settings are taken as they are, so behind PgBouncer give it
// the query mode [pgx.QueryExecModeCacheDescribe], which [Open] picks by itself.
func New(pool *pgxpool.Pool) *Store { return &Store{pool: pool, borrowed: true} }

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

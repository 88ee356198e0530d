package pg

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// A Mode is how a transaction is planned, and how long it waits for a lock.
type Mode int

// The modes.
const (
	// Bulk is for rare statements that may touch any number of rows.
	Bulk Mode = iota
	// Keyed is for the statements of every round, which only look up keys. Their
	// plans are cached, perhaps from when the tables were empty, so the planner is
	// allowed nothing but index lookups.
	Keyed
	// Shared is Keyed for a transaction that serves several banks. It waits only
	// briefly for a lock, so that one locked bank does not hold up the others.
	Shared
)

// A Tx is a transaction whose statements are queued until [Tx.Flush].
type Tx struct {
	conn  *pgxpool.Conn
	batch pgx.Batch
	// earlier are the batches that [Pieces] has closed, and queued is the size of its rows in this one.
	earlier []pgx.Batch
	queued  int
	watch   watch
}

// Run calls do in a transaction, and commits it with what do has left queued.
// Postgres ends a transaction that is silent for longer than idle, so a frozen
// process can't keep its locks.
func Run(ctx context.Context, pool *pgxpool.Pool, mode Mode, idle time.Duration, do func(*Tx) error) error {
	conn, err := pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer func() {
		if conn.Conn().PgConn().TxStatus() != 'I' {
			_, _ = conn.Exec(ctx, "ROLLBACK") // if this fails, Release drops the connection
		}
		conn.Release()
	}()
	t := &Tx{conn: conn}
	t.begin(mode, strconv.FormatInt(idle.Milliseconds(), 10))
	if err := do(t); err != nil {
		return err
	}
	t.Exec("COMMIT")
	return t.Flush(ctx)
}

func (t *Tx) begin(mode Mode, idle string) {
	t.Exec("BEGIN ISOLATION LEVEL READ COMMITTED")
	if mode == Bulk {
		t.Exec(`SELECT set_config('idle_in_transaction_session_timeout', $1, true),
			set_config('jit', 'off', true), set_config('plan_cache_mode', 'force_custom_plan', true)`, idle)
		return
	}
	wait := "0"
	if mode == Shared {
		wait = "500ms"
	}
	t.Exec(`SELECT set_config('idle_in_transaction_session_timeout', $1, true), set_config('lock_timeout', $2, true),
		set_config('jit', 'off', true), set_config('plan_cache_mode', 'force_generic_plan', true),
		set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
		set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true),
		set_config('enable_sort', 'off', true)`, idle, wait)
}

// Flush sends the queued statements, and runs their readers in order.
func (t *Tx) Flush(ctx context.Context) error {
	if t.namesWatched() {
		t.watch.follow()
	}
	batches := append(t.earlier, t.batch) //nolint:gocritic // earlier is reset
	t.earlier, t.batch, t.queued = nil, pgx.Batch{}, 0
	for i := range batches {
		batch := batches[i]
		if batches[i] = (pgx.Batch{}); batch.Len() == 0 {
			continue
		}
		if err := t.conn.SendBatch(ctx, &batch).Close(); err != nil {
			return err
		}
	}
	return nil
}

// IsLockTimeout reports whether a statement was cancelled for waiting too long for a lock.
func IsLockTimeout(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.Code == "55P03"
}

// Exec queues a statement.
func (t *Tx) Exec(sql string, args ...any) { t.batch.Queue(sql, args...) }

// Count queues a statement, and stores how many rows it touched.
func (t *Tx) Count(into *int, sql string, args ...any) {
	t.batch.Queue(sql, args...).Exec(func(tag pgconn.CommandTag) error {
		*into = int(tag.RowsAffected())
		return nil
	})
}

// Value queues a query for one row of one column.
func (t *Tx) Value(into any, sql string, args ...any) {
	t.batch.Queue(sql, args...).QueryRow(func(row pgx.Row) error { return row.Scan(into) })
}

// Collect queues a query of one column, whose values are appended to *into.
func Collect[T any](t *Tx, into *[]T, sql string, args ...any) {
	t.batch.Queue(sql, args...).Query(func(rows pgx.Rows) (err error) {
		*into, err = pgx.AppendRows(*into, rows, pgx.RowTo[T])
		return err
	})
}

// Each queues a query, and calls read with each of its rows as [Scan] gives it.
func Each[T any](t *Tx, read func(T), sql string, args ...any) {
	t.batch.Queue(sql, args...).Query(func(rows pgx.Rows) error { return Scan(rows, read) })
}

// Write queues a statement about the given rows, as [Rows] spells it, unless there are none.
func Write[T any](t *Tx, rows []T, sql string) {
	if len(rows) > 0 {
		sql, args := Rows(rows, sql)
		t.Exec(sql, args...)
	}
}

// ByKey is the condition that joins table t to the rows u by t's primary key,
// which match names as k. Going by ctid leaves the planner no way to scan t,
// however empty it believes it to be.
func ByKey(table, match string) string {
	return ` WHERE t.ctid = (SELECT ctid FROM ` + table + ` k WHERE ` + match + `)`
}

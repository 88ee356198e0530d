package persistence

import (
	"context"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
)

// A tx is a transaction that holds the locks of some banks. Statements are
// queued, and go out together on flush, so a step costs one round trip.
type tx struct {
	conn  *pgxpool.Conn
	rules *Rules
	batch pgx.Batch

	// These are set by the first flush.
	now time.Time
	ops map[Request]*operation
	ids []int64

	requests []Request
	outcomes []outcome
	// last is queued just before the commit, for rows that all workers share.
	last func()
}

// A pace is how a transaction is planned, and how long it waits for a lock.
type pace int

const (
	// bulk is for rare statements that may touch any number of rows.
	bulk pace = iota
	// keyed is for the statements of every round, which only look up keys.
	// Their plans are cached, perhaps from when the tables were empty, so the
	// planner is left nothing but index lookups.
	keyed
	// shared is keyed, on behalf of rounds that must not all wait for one bank.
	shared
)

// change runs do in a transaction that has locked the banks, commits it along
// with its operations and outcomes, and returns the requests to publish.
func (w *Writer) change(ctx context.Context, p pace, banks []string, do func(*tx) error) ([]Request, error) {
	conn, err := w.store.pool.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer func() {
		if conn.Conn().PgConn().TxStatus() != 'I' {
			_, _ = conn.Exec(ctx, "ROLLBACK") // if this fails, Release drops the connection
		}
		conn.Release()
	}()

	t := &tx{conn: conn, rules: &w.rules, ops: map[Request]*operation{}}
	t.begin(p)
	t.lock(banks)
	t.row(`SELECT clock_timestamp()`).QueryRow(func(row pgx.Row) error { return row.Scan(&t.now) })
	if err := do(t); err != nil {
		return nil, err
	}
	if err := t.saveOutcomes(); err != nil {
		return nil, err
	}
	t.saveOperations()
	if t.last != nil {
		t.last()
	}
	t.exec("COMMIT")
	if err := t.flush(ctx); err != nil {
		return nil, err
	}
	return t.requests, nil
}

func (t *tx) begin(p pace) {
	t.exec("BEGIN ISOLATION LEVEL READ COMMITTED")
	// A frozen worker must not keep its banks locked for longer than its leases.
	idle := strconv.FormatInt(max(t.rules.Policy.Lease, time.Second).Milliseconds(), 10)
	if p == bulk {
		t.exec(`SELECT set_config('idle_in_transaction_session_timeout', $1, true),
			set_config('jit', 'off', true), set_config('plan_cache_mode', 'force_custom_plan', true)`, idle)
		return
	}
	wait := "0"
	if p == shared {
		wait = "1s"
	}
	t.exec(`SELECT set_config('idle_in_transaction_session_timeout', $1, true), set_config('lock_timeout', $2, true),
		set_config('jit', 'off', true), set_config('plan_cache_mode', 'force_generic_plan', true),
		set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
		set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true),
		set_config('enable_sort', 'off', true)`, idle, wait)
}

// lock takes the banks' locks in order, creating the rows that are missing, and
// then reads their operations.
func (t *tx) lock(banks []string) {
	if len(banks) == 0 {
		return
	}
	banks = slices.Compact(slices.Sorted(slices.Values(banks)))
	// DO NOTHING would take no lock.
	t.exec(`INSERT INTO banks (bank) SELECT unnest($1::text[])
		ON CONFLICT (bank) DO UPDATE SET pending = 0 WHERE false`, banks)
	t.loadOperations(banks)
}

func (t *tx) exec(sql string, args ...any) { t.batch.Queue(sql, args...) }

// row queues a statement whose result the caller attaches a reader to.
func (t *tx) row(sql string, args ...any) *pgx.QueuedQuery { return t.batch.Queue(sql, args...) }

// each queues a query, and scan for each of its rows.
func (t *tx) each(scan func(pgx.Rows) error, sql string, args ...any) {
	t.batch.Queue(sql, args...).Query(func(rows pgx.Rows) error {
		for rows.Next() {
			if err := scan(rows); err != nil {
				return err
			}
		}
		return rows.Err()
	})
}

// collect queues a query of one column, whose values are appended to *into.
func collect[T any](t *tx, into *[]T, sql string, args ...any) {
	t.each(func(rows pgx.Rows) error {
		var value T
		err := rows.Scan(&value)
		*into = append(*into, value)
		return err
	}, sql, args...)
}

// execRows queues a statement whose parameters are the columns of rows, unless
// there are none.
func execRows[T any](t *tx, rows []T, sql string) {
	if len(rows) > 0 {
		t.exec(sql, columns(rows)...)
	}
}

// columns turns a slice of structs into one slice per field, for unnest.
func columns[T any](rows []T) []any {
	table := reflect.ValueOf(rows)
	out := make([]any, reflect.TypeFor[T]().NumField())
	for i := range out {
		column := reflect.MakeSlice(reflect.SliceOf(reflect.TypeFor[T]().Field(i).Type), len(rows), len(rows))
		for j := range rows {
			column.Index(j).Set(table.Index(j).Field(i))
		}
		out[i] = column.Interface()
	}
	return out
}

func (t *tx) flush(ctx context.Context) error {
	if t.batch.Len() == 0 {
		return nil
	}
	batch := t.batch
	t.batch = pgx.Batch{}
	return t.conn.SendBatch(ctx, &batch).Close()
}

// reserveIDs makes n more ids available to nextID after the next flush.
func (t *tx) reserveIDs(n int) {
	if n > 0 {
		collect(t, &t.ids, `SELECT nextval('ids') FROM generate_series(1, $1::int)`, n)
	}
}

func (t *tx) nextID() int64 {
	id := t.ids[0]
	t.ids = t.ids[1:]
	return id
}

// orZero scans a null timestamp as the zero time.
type orZero time.Time

func (z *orZero) ScanTimestamptz(v pgtype.Timestamptz) error {
	*z = orZero(v.Time)
	return nil
}

// orNull stores the zero time as null.
func orNull(t time.Time) pgtype.Timestamptz { return pgtype.Timestamptz{Time: t, Valid: !t.IsZero()} }

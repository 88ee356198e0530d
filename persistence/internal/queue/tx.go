package queue

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/policy"
)

// Rules are the settings that transactions go by. persistence.Rules explains each.
type Rules struct {
	Policy      policy.Policy
	DedupWindow time.Duration
	InputPrice  float64
	OutputPrice float64
	Webhooks    bool
	Embeddings  bool
	FailLoudly  bool
	KeepSecrets bool
	Batching    policy.Batching
	Provider    memory.Identity
	Price       memory.Price
	Journal     Journal
}

// Readable is what a model and the search may see of a text.
func (r *Rules) Readable(text string) string { return memory.Readable(text, !r.KeepSecrets) }

// A DB is a database, and the rules by which it is changed.
type DB struct {
	Pool    *pgxpool.Pool
	Rules   Rules
	Redo    Redo
	Waiters *Waiters
	// Tight is set while the fleet was last seen near a limit. Package ledger keeps it.
	Tight atomic.Bool
}

// A Request names an operation. A function that returns requests has committed
// their operations, and its caller must publish them.
type Request struct {
	Kind policy.Kind
	Bank string
}

// A Tx is a transaction that holds the locks of some banks.
type Tx struct {
	*pg.Tx
	Rules *Rules

	// Now and the banks' Operations are set by the first flush. Operations that
	// have changed are saved with the commit.
	Now        time.Time
	Operations map[Request]*Operation
	// BeforeCommit, if set, queues the writes to rows that all workers share, so
	// that their locks are held for the shortest time.
	BeforeCommit func()

	settings map[settingsKey]policy.Settings
	ids      []int64
	requests []Request
	outcomes []outcome
	changes  changes
	redo     Redo
	receipt  receipt
}

// Change runs do in a transaction that has locked the banks, commits it along
// with its operations and outcomes, and returns the requests to publish. Only beside
// [ErrNotKept] does an error leave it committed. Except in [pg.Shared] mode it waits
// as long as the banks are locked, in the way that lock.go describes.
//
// If the database must be recovered first, do is called again. Its first call has then had nothing read.
func (db *DB) Change(ctx context.Context, mode pg.Mode, banks []string, do func(*Tx) error) ([]Request, error) {
	return db.recovered(ctx, func() ([]Request, error) { return db.changeWhenLocked(ctx, mode, banks, waits, do) })
}

// recovered calls change, and once more after a recovery if the database needs one.
func (db *DB) recovered(ctx context.Context, change func() ([]Request, error)) ([]Request, error) {
	requests, err := change()
	if !needsRecovery(err) || db.Redo.Epoch != "" {
		return requests, err
	}
	if cause := db.Rules.Journal.Recover(ctx); cause != nil {
		return nil, fmt.Errorf("check Postgres for lost changes: %v", cause) //nolint:errorlint // It must not pass for an error of this change.
	}
	return change()
}

// change is one try at a transaction. Unless wait is 0, it limits the waits for locks.
func (db *DB) change(ctx context.Context, mode pg.Mode, banks []string, wait time.Duration, do func(*Tx) error) ([]Request, error) {
	t := &Tx{Rules: &db.Rules, Operations: map[Request]*Operation{}, settings: map[settingsKey]policy.Settings{}, redo: db.Redo}
	// A frozen worker must not keep its banks locked for longer than its leases.
	err := pg.Run(ctx, db.Pool, mode, max(db.Rules.Policy.Lease, time.Second), func(tx *pg.Tx) error {
		t.Tx = tx
		t.claimRedo()
		if wait > 0 {
			t.limitLockWait(wait)
		}
		t.lock(banks)
		t.readClock()
		t.watchObservations()
		if err := do(t); err != nil {
			return err
		}
		if err := t.reportChanges(ctx); err != nil {
			return err
		}
		if err := t.saveOutcomes(); err != nil {
			return err
		}
		t.saveOperations()
		if t.BeforeCommit != nil {
			t.BeforeCommit()
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if db.Redo.Receipt != 0 {
		db.Redo.Receipt = 0
	}
	lost, err := db.send(ctx, t.receipt)
	if lost {
		// The caller must not be told before the change is back, or it could undo what the caller does next.
		err = db.Rules.Journal.Recover(ctx)
	}
	return t.requests, err
}

// banksAtOnce bounds the locks that a fleet-wide change holds at a time.
const banksAtOnce = 200

// EachBank runs do for the banks that the query lists, some at a time, under
// their locks and with their operations loaded. Beside an error it returns the
// requests of the transactions that did commit.
func (db *DB) EachBank(ctx context.Context, do func(t *Tx, banks []string) error, query string, args ...any) ([]Request, error) {
	rows, _ := db.Pool.Query(ctx, query, args...) // CollectRows reports the error
	all, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return nil, err
	}
	var requests []Request
	for banks := range slices.Chunk(all, banksAtOnce) {
		more, err := db.Change(ctx, pg.Bulk, banks, func(t *Tx) error {
			if err := t.Flush(ctx); err != nil {
				return err
			}
			return do(t, banks)
		})
		if requests = append(requests, more...); err != nil {
			return requests, err
		}
	}
	return requests, nil
}

// Lock takes a bank's lock in a transaction that began with none, so that it can prepare
// its change without holding up the bank. The next flush sets Now and Operations anew.
func (t *Tx) Lock(bank string) {
	t.lock([]string{bank})
	t.Value(&t.Now, `SELECT clock_timestamp()`)
}

// lock takes the banks' locks in order, creating the rows that are missing, and
// then reads their operations and settings.
func (t *Tx) lock(banks []string) {
	if len(banks) == 0 {
		return
	}
	banks = slices.Compact(slices.Sorted(slices.Values(banks)))
	// DO NOTHING would take no lock.
	t.Exec(`INSERT INTO banks (bank) SELECT unnest($1::text[])
		ON CONFLICT (bank) DO UPDATE SET pending = 0 WHERE false`, banks)
	t.loadOperations(banks)
	t.LoadSettings(banks)
}

// ReserveIDs makes n more ids available to [Tx.NextID] after the next flush.
func (t *Tx) ReserveIDs(n int) {
	if n > 0 {
		pg.Collect(t.Tx, &t.ids, `SELECT nextval('ids') FROM generate_series(1, $1::int)`, n)
	}
}

// NextID returns an id that has never been used, for a row of any table or for a fence.
func (t *Tx) NextID() int64 {
	id := t.ids[0]
	t.ids = t.ids[1:]
	return id
}

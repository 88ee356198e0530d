package redo

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
)

// An Epoch is the database's current one, with its checkpoint. persistence.Epoch explains its fields.
type Epoch struct {
	Name      string
	Recovered bool
	Unsent    bool
	Journal   string
	Position  uint64
	SavedAt   time.Time
}

const (
	isCurrent   = `SELECT FROM epoch WHERE server = this_server()`
	selectEpoch = `SELECT name, recovered, journal, position, saved_at, EXISTS (SELECT FROM receipts WHERE unsent IS NOT NULL) AS unsent
		FROM epoch, checkpoint WHERE server = this_server()`
)

// Begin returns the current epoch, and begins one if the last has ended.
func Begin(ctx context.Context, db *queue.DB) (e Epoch, err error) {
	read := func(row Epoch) { e = row }
	rows, _ := db.Pool.Query(ctx, selectEpoch) // Scan reports the error
	if err := pg.Scan(rows, read); err != nil || e.Name != "" {
		return e, err
	}
	err = pg.Run(ctx, db.Pool, pg.Bulk, time.Minute, func(t *pg.Tx) error {
		t.Exec(`SELECT FROM checkpoint FOR UPDATE`)
		t.Exec(`SELECT skip_lost_ids() FROM checkpoint WHERE began AND NOT EXISTS (` + isCurrent + `)`)
		t.Exec(`UPDATE checkpoint SET began = true`)
		t.Exec(`DELETE FROM epoch WHERE server <> this_server()`)
		t.Exec(`INSERT INTO epoch (server, name, recovered) SELECT this_server(), id || '.' || gen_random_uuid(), false FROM installation
			ON CONFLICT DO NOTHING`)
		pg.Each(t, read, selectEpoch)
		return nil
	})
	return e, err
}

// within returns db for the recovery of an epoch. Its transactions fail once that has ended.
func within(db *queue.DB, epoch string, receipt int64) *queue.DB {
	return &queue.DB{Pool: db.Pool, Waiters: db.Waiters, Rules: db.Rules, Redo: queue.Redo{Epoch: epoch, Receipt: receipt}}
}

// Missing returns those of the receipts that the database lacks, in order.
func Missing(ctx context.Context, db *queue.DB, epoch string, receipts []int64) (missing []int64, err error) {
	_, err = within(db, epoch, 0).Change(ctx, pg.Bulk, nil, func(t *queue.Tx) error {
		pg.Collect(t.Tx, &missing, `SELECT id FROM unnest($1::bigint[]) u (id) WHERE NOT EXISTS (SELECT FROM receipts WHERE id = u.id) ORDER BY id`, receipts)
		if err := t.Flush(ctx); err != nil || len(missing) == 0 {
			return err
		}
		t.Exec(`SELECT skip_lost_ids()`) // Begin has not, if the database is from before its first epoch
		return nil
	})
	return missing, err
}

// Unsaved counts the entries that the database is known to hold past its checkpoint.
func Unsaved(ctx context.Context, db *queue.DB) (uint64, error) {
	rows, _ := db.Pool.Query(ctx, `SELECT count(*) FROM receipts WHERE created_at > (SELECT coalesce(saved_at, '-infinity') FROM checkpoint)`)
	return pgx.CollectOneRow(rows, pgx.RowTo[uint64])
}

// ReportLoss records, for the operator, something that can't be brought back.
func ReportLoss(ctx context.Context, db *queue.DB, epoch, what string) error {
	_, err := within(db, epoch, 0).Change(ctx, pg.Bulk, nil, func(t *queue.Tx) error {
		t.Exec(`INSERT INTO recoveries AS r (epoch, lost) VALUES ($1, ARRAY[$2::text])
			ON CONFLICT (epoch) DO UPDATE SET lost = r.lost || $2::text WHERE $2 <> ALL (r.lost) AND cardinality(r.lost) < 100`, epoch, what)
		return nil
	})
	return err
}

// Save ends the recovery of e, and stores its checkpoint unless it names no journal.
func Save(ctx context.Context, db *queue.DB, e Epoch) ([]queue.Request, error) {
	var ended int
	var unsettled []string
	if _, err := within(db, e.Name, 0).Change(ctx, pg.Bulk, nil, func(t *queue.Tx) error {
		if !e.Recovered {
			pg.Collect(t.Tx, &unsettled, selectUnsettled)
		}
		if e.Journal != "" {
			t.Exec(`UPDATE checkpoint SET journal = $1, position = $2, saved_at = clock_timestamp()`, e.Journal, e.Position)
			// The margin is for an entry that reaches the journal long after its commit.
			t.Exec(`DELETE FROM receipts WHERE created_at < now() - interval '10 minutes' AND unsent IS NULL`)
		}
		t.Count(&ended, `UPDATE epoch SET recovered = true WHERE NOT recovered`)
		return nil
	}); err != nil || ended == 0 {
		return nil, err
	}
	db = within(db, e.Name, 0)
	requests, err := db.RequestAgain(ctx)
	if err != nil {
		return requests, err
	}
	more, err := db.EachBank(ctx, func(t *queue.Tx, banks []string) error {
		for _, bank := range banks {
			t.Emit(bank, "observations.reset", map[string]any{})
		}
		return nil
	}, `SELECT unnest($1::text[])`, unsettled)
	return append(requests, more...), err
}

// selectUnsettled lists the banks whose observations may differ from what outcomes have told.
// Nothing records a lost consolidation, but the work that led to it is pending again once the
// entries are back. A database that has no checkpoint and lacked no entry is in its first epoch.
const selectUnsettled = `SELECT bank FROM (
		SELECT bank FROM operations WHERE kind IN ('extract', 'consolidate')
		UNION SELECT bank FROM expiries WHERE due_at <= now() UNION SELECT bank FROM rebuilds) pending
	WHERE (SELECT saved_at FROM checkpoint) IS NOT NULL OR EXISTS (SELECT FROM recoveries) ORDER BY bank`

package ledger

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/retaind/retaind/persistence/internal/journal"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/policy"
)

type fleetRow struct {
	policy.Fleet
	policy.Limits
}

func (r fleetRow) fleet() policy.Fleet {
	r.Fleet.Limits = r.Limits
	return r.Fleet
}

// selectFleet reads the fleet as the provider $1 sees it. One with no row yet is healthy.
const selectFleet = `SELECT clock_timestamp() AS now, f.paused, f.bank_daily_tokens, f.spent_until,
		coalesce(s.daily_tokens, f.daily_tokens) AS daily_tokens, coalesce(s.max_in_flight, f.max_in_flight) AS max_in_flight,
		f.outage_at, coalesce(p.breaker, 'closed') AS breaker, coalesce(p.failures, 0) AS failures, coalesce(p.throttles, 0) AS throttles,
		coalesce(p.cause, '') AS cause, coalesce(p.last_error, '') AS last_error, p.last_error_at, p.failing_since,
		p.next_probe, p.probe_passed_at, p.probe_failed_at, p.throttled_until
	FROM fleet f LEFT JOIN providers p ON p.id = $1 LEFT JOIN settings s ON s.owner = '' AND s.level = 'fleet'
	WHERE f.only_row`

// Fleet returns the fleet as a provider sees it now.
func Fleet(ctx context.Context, pool *pgxpool.Pool, provider string) (f policy.Fleet, err error) {
	rows, _ := pool.Query(ctx, selectFleet, provider) // Scan reports the error
	err = pg.Scan(rows, func(r fleetRow) { f = r.fleet() })
	return f, err
}

// ReadFleet fills f on the next flush. With lock, the transaction may then save it.
// It also moves the transaction's time on, past any wait for the lock.
func ReadFleet(t *queue.Tx, f *policy.Fleet, lock bool) {
	if lock {
		lockFleet(t)
	}
	pg.Each(t.Tx, func(r fleetRow) { *f, t.Now = r.fleet(), r.Now }, selectFleet, t.Rules.Provider.ID)
}

// saveFleet stores what the providers share, of a fleet that was read with its lock.
func saveFleet(t *queue.Tx, f policy.Fleet) {
	t.Exec(`UPDATE fleet SET paused = $1, spent_until = $2, outage_at = $3 WHERE only_row`, f.Paused, pg.NullIfZero(f.SpentUntil), pg.NullIfZero(f.OutageAt))
}

// Observe tells the breaker about the results of calls. f must have been read
// with its lock if any of them failed.
func Observe(t *queue.Tx, f *policy.Fleet, results []policy.Failure) {
	before, failed := *f, false
	for _, result := range results {
		t.Rules.Policy.Observe(f, result)
		failed = failed || result.Class != policy.OK
	}
	switch {
	case *f == before:
	case failed:
		saveProvider(t, *f)
	default: // f was read without the lock, so only what an answer resets may be written
		t.Exec(`UPDATE providers SET failures = 0, throttles = 0, failing_since = CASE WHEN breaker = 'open' THEN failing_since END
			WHERE id = $1`, t.Rules.Provider.ID)
	}
}

// changeFleet applies edit to the fleet under its lock, and returns the result.
func changeFleet(ctx context.Context, db *queue.DB, edit func(*queue.Tx, *policy.Fleet)) (policy.Fleet, error) {
	var f policy.Fleet
	_, err := db.Change(ctx, pg.Keyed, nil, func(t *queue.Tx) error {
		ReadFleet(t, &f, true)
		if err := t.Flush(ctx); err != nil {
			return err
		}
		edit(t, &f)
		saveFleet(t, f)
		return t.Flush(ctx)
	})
	return f, err
}

// SetPaused stops or resumes the fleet's model calls.
func SetPaused(ctx context.Context, db *queue.DB, paused bool) error {
	_, err := changeFleet(ctx, db, func(t *queue.Tx, f *policy.Fleet) {
		f.Paused = paused
		t.Keep(journal.Entry{Paused: &paused})
	})
	return err
}

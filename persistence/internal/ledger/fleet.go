package ledger

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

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

const selectFleet = `SELECT clock_timestamp() AS now, paused, daily_tokens, bank_daily_tokens, max_in_flight, breaker, failures,
	cause, last_error, last_error_at, next_probe, probe_passed_at, probe_failed_at, throttled_until, spent_until
	FROM fleet WHERE only_row`

// Fleet returns the fleet as it is now.
func Fleet(ctx context.Context, pool *pgxpool.Pool) (f policy.Fleet, err error) {
	rows, _ := pool.Query(ctx, selectFleet) // Scan reports the error
	err = pg.Scan(rows, func(r fleetRow) { f = r.fleet() })
	return f, err
}

// ReadFleet fills f on the next flush. With lock, the transaction may then save it.
// It also moves the transaction's time on, past any wait for the lock.
func ReadFleet(t *queue.Tx, f *policy.Fleet, lock bool) {
	sql := selectFleet
	if lock {
		sql += " FOR UPDATE"
	}
	pg.Each(t.Tx, func(r fleetRow) { *f, t.Now = r.fleet(), r.Now }, sql)
}

// SaveFleet stores a fleet that was read with its lock.
func SaveFleet(t *queue.Tx, f policy.Fleet) {
	t.Exec(`UPDATE fleet SET paused = @paused, daily_tokens = @daily, bank_daily_tokens = @bank_daily, max_in_flight = @in_flight,
			breaker = @breaker, failures = @failures, cause = @cause, last_error = @error, last_error_at = @error_at,
			next_probe = @next_probe, probe_passed_at = @passed_at, probe_failed_at = @failed_at,
			throttled_until = @throttled_until, spent_until = @spent_until WHERE only_row`, pgx.StrictNamedArgs{
		"paused": f.Paused, "daily": f.Limits.DailyTokens, "bank_daily": f.Limits.BankDailyTokens, "in_flight": f.Limits.MaxInFlight,
		"breaker": f.Breaker, "failures": f.Failures, "cause": f.Cause, "error": f.LastError, "error_at": pg.NullIfZero(f.LastErrorAt),
		"next_probe": pg.NullIfZero(f.NextProbe), "passed_at": pg.NullIfZero(f.ProbePassedAt), "failed_at": pg.NullIfZero(f.ProbeFailedAt),
		"throttled_until": pg.NullIfZero(f.ThrottledUntil), "spent_until": pg.NullIfZero(f.SpentUntil),
	})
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
		SaveFleet(t, *f)
	default: // f was read without the lock, so only the count may be written
		t.Exec(`UPDATE fleet SET failures = 0 WHERE only_row`)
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
		SaveFleet(t, f)
		return t.Flush(ctx)
	})
	return f, err
}

// SetPaused stops or resumes the fleet's model calls.
func SetPaused(ctx context.Context, db *queue.DB, paused bool) error {
	_, err := changeFleet(ctx, db, func(_ *queue.Tx, f *policy.Fleet) { f.Paused = paused })
	return err
}

// SetLimits sets the fleet's limits. If they differ from the old ones, it
// releases the work that those held.
func SetLimits(ctx context.Context, db *queue.DB, limits policy.Limits) ([]queue.Request, error) {
	var changed bool
	_, err := changeFleet(ctx, db, func(_ *queue.Tx, f *policy.Fleet) {
		if changed = f.Limits != limits; changed {
			f.Limits, f.SpentUntil = limits, time.Time{}
		}
	})
	if err != nil || !changed {
		return nil, err
	}
	return db.WakeOverBudget(ctx)
}

// TryNow ends a throttle, and makes an open breaker's probe due.
func TryNow(ctx context.Context, db *queue.DB) error {
	_, err := db.Pool.Exec(ctx, `UPDATE fleet SET next_probe = now(), throttled_until = NULL
		WHERE breaker = 'open' OR throttled_until > now()`)
	return err
}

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

// saveProvider stores the provider's own part of a fleet that was read with its lock.
func saveProvider(t *queue.Tx, f policy.Fleet) {
	const columns = `breaker, failures, throttles, cause, last_error, last_error_at, failing_since,
		next_probe, probe_passed_at, probe_failed_at, throttled_until`
	const values = `@breaker, @failures, @throttles, @cause, @error, @error_at, @failing_since,
		@next_probe, @passed_at, @failed_at, @throttled_until`
	t.Exec(`INSERT INTO providers (id, name, `+columns+`) VALUES (@id, @name, `+values+`)
		ON CONFLICT (id) DO UPDATE SET (`+columns+`) = (`+values+`)`, pgx.StrictNamedArgs{
		"id": t.Rules.Provider.ID, "name": t.Rules.Provider.Name, "breaker": f.Breaker, "failures": f.Failures, "throttles": f.Throttles,
		"cause": f.Cause, "error": f.LastError, "error_at": pg.NullIfZero(f.LastErrorAt), "failing_since": pg.NullIfZero(f.FailingSince),
		"next_probe": pg.NullIfZero(f.NextProbe), "passed_at": pg.NullIfZero(f.ProbePassedAt), "failed_at": pg.NullIfZero(f.ProbeFailedAt),
		"throttled_until": pg.NullIfZero(f.ThrottledUntil),
	})
}

// Announce records that some worker uses the provider for the given kinds.
func Announce(ctx context.Context, db *queue.DB, kinds []policy.Kind, while time.Duration) error {
	_, err := db.Pool.Exec(ctx, `INSERT INTO providers (id, name, kinds, in_use_until) VALUES ($1, $2, $3, now() + $4::interval)
		ON CONFLICT (id) DO UPDATE SET name = $2, kinds = $3, in_use_until = excluded.in_use_until`,
		db.Rules.Provider.ID, db.Rules.Provider.Name, kinds, while)
	return err
}

// Healthiest returns the extracting provider that is best off among those in use, or
// else the one that was used last.
func Healthiest(ctx context.Context, pool *pgxpool.Pool) (id string, err error) {
	err = pool.QueryRow(ctx, `SELECT coalesce((SELECT id FROM providers WHERE kinds IS NULL OR 'extract' = ANY(kinds)
		ORDER BY least(in_use_until, now()) DESC, breaker <> 'closed', throttled_until > now() IS TRUE, failures LIMIT 1), '')`).Scan(&id)
	return id, err
}

// TryNow ends the providers' throttles, and makes the probes of open breakers due.
func TryNow(ctx context.Context, db *queue.DB) error {
	_, err := changeFleet(ctx, db, func(t *queue.Tx, _ *policy.Fleet) {
		t.Exec(`UPDATE providers SET next_probe = now(), throttled_until = NULL WHERE breaker = 'open' OR throttled_until > now()`)
		// Workers of the first release keep their one breaker in the fleet's row.
		t.Exec(`UPDATE fleet SET next_probe = now(), throttled_until = NULL WHERE only_row`)
	})
	return err
}

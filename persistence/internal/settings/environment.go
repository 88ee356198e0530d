package settings

import (
	"context"
	"time"

	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
)

// An Environment is persistence.Environment.
type Environment struct {
	DailyTokens, BankDailyTokens           *int64
	MaxInFlight                            *int
	KeepRejected, KeepOutcomes, KeepLedger *time.Duration
}

const selectEnvironment = `SELECT daily_tokens, bank_daily_tokens, max_in_flight, keep_rejected, keep_outcomes, keep_ledger FROM fleet`

// ReadEnvironment returns what workers' environments have set.
func ReadEnvironment(ctx context.Context, db *queue.DB) (e Environment, err error) {
	rows, _ := db.Pool.Query(ctx, selectEnvironment) // Scan reports the error
	err = pg.Scan(rows, func(row Environment) { e = row })
	return e, err
}

// SetEnvironment stores the values that e sets, and returns those from before. If a limit
// has changed, it releases the work that the old one held.
func SetEnvironment(ctx context.Context, db *queue.DB, e Environment) (was Environment, _ []queue.Request, _ error) {
	var changed int
	_, err := db.Change(ctx, pg.Bulk, nil, func(t *queue.Tx) error {
		pg.Each(t.Tx, func(row Environment) { was = row }, selectEnvironment+` FOR UPDATE`)
		t.Exec(`UPDATE fleet SET keep_rejected = coalesce($1, keep_rejected), keep_outcomes = coalesce($2, keep_outcomes),
			keep_ledger = coalesce($3, keep_ledger)`, e.KeepRejected, e.KeepOutcomes, e.KeepLedger)
		t.Count(&changed, `UPDATE fleet SET spent_until = NULL, daily_tokens = coalesce($1, daily_tokens),
				bank_daily_tokens = coalesce($2, bank_daily_tokens), max_in_flight = coalesce($3, max_in_flight)
			WHERE daily_tokens <> $1 OR bank_daily_tokens <> $2 OR max_in_flight <> $3`, e.DailyTokens, e.BankDailyTokens, e.MaxInFlight)
		return nil
	})
	if err != nil || changed == 0 {
		return was, nil, err
	}
	requests, err := db.WakeOverBudget(ctx)
	return was, requests, err
}

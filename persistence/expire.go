package persistence

import (
	"context"
	"time"
)

// Retention says how long records that only tell of the past are kept.
type Retention struct {
	Rejections time.Duration
	// Outcomes is for webhooks that failed.
	Outcomes time.Duration
	// Ledger is for usage by bank, and activity by minute. The fleet's daily
	// totals are a few rows a day, and stay.
	Ledger time.Duration
}

// Expire deletes what is past its retention.
func (w *Writer) Expire(ctx context.Context, keep Retention) error {
	const (
		rejections = `FROM rejections WHERE created_at < now() - $1::interval`
		webhooks   = `FROM tasks WHERE kind = 'webhook' AND gave_up_at < now() - $2::interval`
	)
	if _, err := w.eachBank(ctx, func(t *tx, banks []string) error {
		t.exec(`WITH r AS (DELETE `+rejections+` AND bank = ANY($3)) DELETE `+webhooks+` AND bank = ANY($3)`, keep.Rejections, keep.Outcomes, banks)
		return nil
	}, `SELECT bank `+rejections+` UNION SELECT bank `+webhooks, keep.Rejections, keep.Outcomes); err != nil {
		return err
	}
	// Today's rows hold the banks' budgets, however short the retention.
	_, err := w.store.pool.Exec(ctx, `WITH a AS (DELETE FROM activity WHERE minute < now() - $1::interval)
		DELETE FROM usage WHERE bank <> '' AND day < ((now() - $1::interval) AT TIME ZONE 'UTC')::date`, keep.Ledger)
	return err
}

package erase

import (
	"context"
	"time"

	"github.com/retaind/retaind/persistence/internal/queue"
)

// Expire deletes rejections and failed webhooks that are older than they are kept.
func Expire(ctx context.Context, db *queue.DB, keepRejections, keepWebhooks time.Duration) error {
	// This finds the events that intake did not schedule: those of older workers, and
	// those that were being stored while a keep_for changed.
	if _, err := db.Pool.Exec(ctx, `SELECT schedule_expiry('', 'fleet') WHERE EXISTS (SELECT FROM settings WHERE keep_for > '0')`); err != nil {
		return err
	}
	const (
		rejections = `FROM rejections WHERE created_at < now() - $1::interval`
		webhooks   = `FROM tasks WHERE kind = 'webhook' AND gave_up_at < now() - $2::interval`
	)
	_, err := db.EachBank(ctx, func(t *queue.Tx, banks []string) error {
		t.Exec(`WITH r AS (DELETE `+rejections+` AND bank = ANY($3)) DELETE `+webhooks+` AND bank = ANY($3)`, keepRejections, keepWebhooks, banks)
		return nil
	}, `SELECT bank `+rejections+` UNION SELECT bank `+webhooks, keepRejections, keepWebhooks)
	return err
}

package erase

import (
	"context"
	"time"

	"github.com/retaind/retaind/persistence/internal/queue"
)

// scheduleExpiries finds the events that intake did not schedule: those of older workers, and
// those that were being stored while a keep_for changed. It reads only the banks that a keep_for
// covers, and locks their rows of expiries in the order of their names.
const scheduleExpiries = `SELECT schedule_expiry(owner, level) FROM (
	SELECT owner, level FROM settings WHERE keep_for > '0'
	ORDER BY (owner || CASE level WHEN 'tenant' THEN '.' ELSE '' END) COLLATE "C") scopes`

// Expire deletes rejections and failed webhooks that are older than they are kept.
func Expire(ctx context.Context, db *queue.DB, keepRejections, keepWebhooks time.Duration) error {
	if _, err := db.Pool.Exec(ctx, scheduleExpiries); err != nil {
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

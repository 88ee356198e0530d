package rebuild

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/retaind/retaind/persistence/internal/erase"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/policy"
)

// readable is the chunks c of the bank $1 that a rebuild reads, with their events e.
const readable = `events e JOIN chunks c ON c.event = e.id WHERE e.bank = $1 AND c.text <> ''`

// Start begins a bank's rebuild, and reports false if one is under way already.
func Start(ctx context.Context, db *queue.DB, bank string) (started bool, requests []queue.Request, err error) {
	requests, err = db.Change(ctx, pg.Bulk, []string{bank}, func(t *queue.Tx) error {
		var inserted, tasks int
		t.Count(&inserted, `INSERT INTO rebuilds VALUES ($1, nextval('ids')) ON CONFLICT DO NOTHING`, bank)
		if err := t.Flush(ctx); err != nil || inserted == 0 {
			return err
		}
		started = true
		t.Exec(`UPDATE observations SET stale = true WHERE bank = $1 AND superseded_by IS NULL`, bank)
		t.Count(&tasks, `INSERT INTO tasks AS t (id, kind, bank) SELECT c.id, 'extract', e.bank FROM `+readable+
			queue.OnTaskConflict+` WHERE t.gave_up_at IS NOT NULL`, bank)
		t.Exec(`UPDATE events SET state = 'pending' WHERE id IN (SELECT e.id FROM `+readable+`) AND state <> 'pending'`, bank)
		if err := t.Flush(ctx); err != nil || tasks == 0 {
			return err
		}
		t.Schedule(policy.Extract, bank)
		t.FlushOperation(queue.Request{Kind: policy.Extract, Bank: bank})
		return nil
	})
	return started, requests, err
}

// derived is true of a rebuild r that has no work left on the bank's old events. Newer
// events don't count, or a busy bank would never be done.
const derived = `NOT EXISTS (SELECT FROM tasks t WHERE bank = r.bank AND kind = 'extract' AND gave_up_at IS NULL
		AND least(id, (SELECT event FROM chunks WHERE id = t.id)) < r.since)
	AND NOT EXISTS (SELECT FROM tasks t WHERE bank = r.bank AND kind = 'consolidate' AND gave_up_at IS NULL
		AND (SELECT sources[1] FROM facts WHERE id = t.id) < r.since)`

// Step erases some of the old rows of a bank whose new ones are complete, and reports whether there was such a bank.
func Step(ctx context.Context, db *queue.DB) (found bool, requests []queue.Request, err error) {
	var bank string
	err = db.Pool.QueryRow(ctx, `SELECT bank FROM rebuilds r WHERE `+derived+` LIMIT 1`).Scan(&bank)
	if errors.Is(err, pgx.ErrNoRows) {
		return false, nil, nil
	} else if err != nil {
		return false, nil, err
	}
	requests, err = db.Change(ctx, pg.Bulk, []string{bank}, func(t *queue.Tx) error {
		var since []int64
		pg.Collect(t.Tx, &since, `SELECT since FROM rebuilds r WHERE bank = $1 AND `+derived, bank)
		if err := t.Flush(ctx); err != nil || len(since) == 0 {
			return err
		}
		if more, err := erase.Replaced(ctx, t, bank, since[0]); err != nil || more {
			return err
		}
		t.Exec(`DELETE FROM rebuilds WHERE bank = $1`, bank)
		t.FlushOperation(queue.Request{Kind: policy.Consolidate, Bank: bank})
		t.Emit(bank, "rebuild.completed", map[string]any{})
		return nil
	})
	return true, requests, err
}

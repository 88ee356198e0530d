package erase

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/retaind/retaind/persistence/internal/kinds"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
)

// stepRows is how many events or facts one step of a long erasure starts from, which keeps its lock short.
const stepRows = 200

// ExpireStep erases some of the events of one bank that are older than its keep_for,
// and reports whether any bank was due. Banks take turns, and any number of workers may call it.
func ExpireStep(ctx context.Context, db *queue.DB) (found bool, requests []queue.Request, err error) {
	var bank string
	// A random one of the first few keeps workers from all waiting for the same bank.
	err = db.Pool.QueryRow(ctx, `SELECT bank FROM (SELECT bank FROM expiries WHERE due_at <= now() ORDER BY due_at LIMIT 16) due
		ORDER BY random() LIMIT 1`).Scan(&bank)
	if errors.Is(err, pgx.ErrNoRows) {
		return false, nil, nil
	} else if err != nil {
		return false, nil, err
	}
	requests, err = db.Change(ctx, pg.Bulk, []string{bank}, func(t *queue.Tx) error {
		// A change of keep_for locks this row too. So it is either seen here, or makes the bank due again.
		var due, horizons []time.Time
		pg.Collect(t.Tx, &due, `SELECT due_at FROM expiries WHERE bank = $1 AND due_at <= now() FOR UPDATE`, bank)
		pg.Collect(t.Tx, &horizons, `SELECT now() - keep FROM keep_for($1) keep WHERE keep IS NOT NULL`, bank)
		if err := t.Flush(ctx); err != nil || len(due) == 0 {
			return err
		}
		e := erasure{t: t, bank: bank}
		if len(horizons) > 0 {
			e.horizon = horizons[0]
			if err := e.expire(ctx); err != nil {
				return err
			}
		}
		if e.more {
			t.Exec(`UPDATE expiries SET due_at = now() WHERE bank = $1`, bank)
			return nil
		}
		// Each pass has what remains of an observation consolidated again, so passes keep some time apart.
		t.Exec(`DELETE FROM expiries WHERE bank = $1`, bank)
		t.Exec(`INSERT INTO expiries SELECT $1, greatest(due, now() + least(keep_for($1) / 100, '1 hour'))
			FROM next_expiry($1) due WHERE due IS NOT NULL`, bank)
		return e.endSteps(ctx)
	})
	return true, requests, err
}

func (e *erasure) expire(ctx context.Context) error {
	const oldest = `(SELECT ` + eventColumns + ` FROM events e WHERE bank = $1 AND time < $2 AND `
	var events []event
	var rejections int
	pg.Each(e.t.Tx, func(ev event) { events = append(events, ev) },
		oldest+`NOT replaced AND duplicate_of IS NULL ORDER BY time LIMIT $3) UNION ALL `+
			oldest+`(replaced OR duplicate_of IS NOT NULL) ORDER BY time LIMIT $3)`, e.bank, e.horizon, stepRows)
	e.t.Count(&rejections, `DELETE FROM rejections WHERE id = ANY(ARRAY(SELECT id FROM rejections WHERE bank = $1 AND created_at < $2 LIMIT $3))`,
		e.bank, e.horizon, stepRows)
	err := e.t.Flush(ctx)
	if e.more = len(events) >= stepRows || rejections == stepRows; err != nil || len(events) == 0 {
		return err
	}
	if err := e.addEvents(ctx, events); err != nil {
		return err
	}
	if err := e.run(ctx); err != nil {
		return err
	}
	e.t.Emit(e.bank, "event.expired", e.gone.outcome())
	return nil
}

// endSteps refreshes the mental models, if earlier steps have left any without its answer.
func (e *erasure) endSteps(ctx context.Context) error {
	var banks []string
	pg.Collect(e.t.Tx, &banks, `SELECT bank FROM mental_models m WHERE bank = $1 AND answer IS NULL
		AND NOT EXISTS (SELECT FROM tasks WHERE id = m.id) LIMIT 1`, e.bank)
	if err := e.t.Flush(ctx); err != nil {
		return err
	}
	refreshes := kinds.AddRefreshes(e.t, banks...)
	if err := e.t.Flush(ctx); err != nil {
		return err
	}
	refreshes.Schedule()
	return nil
}

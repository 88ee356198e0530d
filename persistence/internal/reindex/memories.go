package reindex

import (
	"context"
	"time"

	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/persistence/internal/terms"
)

// stepRows keeps a step's locks to some tens of milliseconds.
const stepRows = 200

// Step indexes a few rows, events first and the newest first, and reports whether it found any.
func Step(ctx context.Context, db *queue.DB) (found bool, requests []queue.Request, err error) {
	found, requests, err = indexEvents(ctx, db, pg.Shared, `SELECT event FROM chunks WHERE terms IS NULL ORDER BY event DESC LIMIT $1`, stepRows)
	if !found && err == nil {
		found, err = indexMemories(ctx, db, "observations", "superseded_by IS NULL")
	}
	if !found && err == nil {
		found, err = indexMemories(ctx, db, "facts", "true")
	}
	return found, requests, err
}

// indexMemories gives facts or observations today's terms and tags. It changes no
// count and waits for no row, so it can do without the banks' locks.
func indexMemories(ctx context.Context, db *queue.DB, table, current string) (found bool, err error) {
	type row struct {
		ID         int64
		Bank, Text string
	}
	type indexed struct {
		ID    int64
		Terms string
	}
	var rows []indexed
	err = pg.Run(ctx, db.Pool, pg.Shared, max(db.Rules.Policy.Lease, time.Second), func(t *pg.Tx) error {
		pg.Each(t, func(r row) { rows = append(rows, indexed{r.ID, terms.Vector(r.Bank, db.Rules.Readable(r.Text))}) },
			`SELECT id, bank, text FROM `+table+` WHERE terms = strip(terms) AND `+current+`
			ORDER BY id DESC LIMIT $1 FOR UPDATE SKIP LOCKED`, stepRows)
		if err := t.Flush(ctx); err != nil {
			return err
		}
		pg.Write(t, rows, `UPDATE `+table+` t SET terms = u.terms::tsvector, tags = safe_tags(t.bank, t.id, t.tags, t.terms)
			FROM {rows}`+pg.ByKey(table, "k.id = u.id"))
		return nil
	})
	return len(rows) > 0, err
}

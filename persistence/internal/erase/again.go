package erase

import (
	"context"
	"errors"

	"github.com/retaind/retaind/persistence/internal/journal"
	"github.com/retaind/retaind/persistence/internal/kinds"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/persistence/internal/terms"
	"github.com/retaind/retaind/policy"
)

const (
	// placesOf is a JSON list of the [journal.Place] of each chunk in the array that follows it.
	placesOf = `SELECT coalesce(jsonb_agg(jsonb_build_object('event', e.key, 'position', c.position)), '[]')
		FROM chunks c JOIN events e ON e.id = c.event WHERE c.id = ANY`
	// chunksAt is the chunks c and their events e at the places $2 of the bank $1.
	chunksAt = ` FROM jsonb_to_recordset($2) p (event text, position integer)
		JOIN events e ON e.bank = $1 AND e.key = p.event JOIN chunks c ON c.event = e.id AND c.position = p.position`
)

// keep gives the journal an item's erasure, once it has run.
func (e *erasure) keep(ctx context.Context) error {
	if t := e.t; t.Keeping() && len(e.withdrawn) > 0 {
		t.Value(&e.item.Withdrawn, placesOf+`($1)`, e.withdrawn)
		pg.Collect(t.Tx, &e.item.Survivors, `SELECT to_jsonb(survivor) FROM (
			SELECT id, text, speaker, time, stated_at, utc_offset, in_document, safe_tags(bank, id, tags, terms) AS tags, (`+placesOf+`(f.sources)) AS sources
			FROM facts f WHERE id = ANY(ARRAY(`+citing+`))) survivor`, e.withdrawn)
		if err := t.Flush(ctx); err != nil {
			return err
		}
	}
	e.t.Keep(journal.Entry{Erasure: &e.item})
	return nil
}

// Again repeats an erasure that Postgres has lost. The item may have been lost with it.
func Again(ctx context.Context, db *queue.DB, item journal.Erasure) ([]queue.Request, error) {
	_, requests, err := eraseItem(ctx, db, item, func(e *erasure) (err error) {
		switch {
		case item.Event != "":
			err = e.addEvent(ctx, item.Event)
		case item.Correction != "":
			err = e.correct(ctx, item.ID, item.Correction)
		default:
			err = e.addFacts(ctx, item.Facts)
		}
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		var deletions []Deletion
		for _, d := range item.Deletions {
			deletions = append(deletions, Deletion(d))
		}
		e.record(deletions)
		return e.restore(ctx, item)
	})
	return requests, err
}

// restore leaves the item's chunks as its erasure did: withdrawn, and cited by its survivors alone.
func (e *erasure) restore(ctx context.Context, item journal.Erasure) error {
	if len(item.Withdrawn) == 0 {
		return nil
	}
	t, extent := e.t, Part
	if item.Correction != "" {
		extent = Corrected
	}
	var chunks, added []int64
	pg.Collect(t.Tx, &chunks, `SELECT c.id`+chunksAt, e.bank, item.Withdrawn)
	survivors := []int64{}
	for _, f := range item.Survivors {
		survivors = append(survivors, f.ID)
		// No id is ever used twice, so a fact can have its old one back.
		pg.Collect(t.Tx, &added, `INSERT INTO facts (bank, sources, id, text, speaker, time, stated_at, utc_offset, in_document, tags, terms)
			SELECT $1, array_agg(c.id), $3, $4, $5, $6, $7, $8, $9, $10, $11::text::tsvector`+chunksAt+` HAVING count(*) > 0
			ON CONFLICT DO NOTHING RETURNING id`, e.bank, f.Sources,
			f.ID, f.Text, f.Speaker, f.Time, f.StatedAt, f.UTCOffset, f.InDocument, []byte(kinds.TagsJSON(f.Tags)), terms.Vector(e.bank, f.Text))
	}
	if err := t.Flush(ctx); err != nil {
		return err
	}
	pg.Collect(t.Tx, &e.facts, `SELECT id FROM (`+citing+`) f WHERE id <> ALL($2)`, chunks, survivors)
	e.empty(chunks, extent)
	var tasks queue.NewTasks
	for _, id := range added {
		tasks.Add(t, policy.Consolidate, e.bank, id)
		if t.Rules.Embeddings {
			tasks.Add(t, policy.Embed, e.bank, id)
		}
	}
	tasks.Insert(t)
	return t.Flush(ctx)
}

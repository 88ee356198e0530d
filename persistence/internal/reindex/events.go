package reindex

import (
	"context"
	"slices"
	"strings"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/kinds"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/persistence/internal/terms"
	"github.com/retaind/retaind/policy"
)

// Chunks indexes the events of the given chunks.
func Chunks(ctx context.Context, db *queue.DB, chunks []int64) ([]queue.Request, error) {
	_, requests, err := indexEvents(ctx, db, pg.Keyed, `SELECT event FROM chunks WHERE id = ANY($1)`, chunks)
	return requests, err
}

type chunk struct {
	ID, Event         int64
	Position, Start   int
	Hash              []byte
	Bank, Text, Terms string
	// Halved marks a piece of a chunk, whose hash is that of the whole.
	Halved          bool
	Pending, GaveUp bool
}

// indexEvents indexes the events whose ids the query lists, and reports whether any needed it.
func indexEvents(ctx context.Context, db *queue.DB, mode pg.Mode, query string, args ...any) (bool, []queue.Request, error) {
	type event struct {
		ID   int64
		Bank string
	}
	var ids []int64
	var banks []string
	rows, _ := db.Pool.Query(ctx, `SELECT id, bank FROM events WHERE id = ANY(ARRAY(`+query+`))`, args...) // Scan reports the error
	if err := pg.Scan(rows, func(e event) { ids, banks = append(ids, e.ID), append(banks, e.Bank) }); err != nil || len(ids) == 0 {
		return false, nil, err
	}

	events := map[int64][]chunk{}
	requests, err := db.Change(ctx, mode, banks, func(t *queue.Tx) error {
		// Another worker may have indexed or erased them while this one waited for the locks.
		pg.Each(t.Tx, func(c chunk) { events[c.Event] = append(events[c.Event], c) }, `
			SELECT e.bank, c.* FROM events e, LATERAL (
				SELECT c.id, event, position, start, hash, text, count(*) OVER (PARTITION BY position) > 1 AS halved,
					t.id IS NOT NULL AND t.gave_up_at IS NULL AS pending, t.gave_up_at IS NOT NULL AS gave_up
				FROM chunks c LEFT JOIN LATERAL (SELECT * FROM tasks WHERE id = c.id AND kind = 'extract' LIMIT 1) t ON true
				WHERE event = e.id) c
			WHERE e.id = ANY($1) AND (SELECT bool_or(terms IS NULL) FROM chunks WHERE event = e.id)
			ORDER BY position, start`, ids)
		if err := t.Flush(ctx); err != nil {
			return err
		}
		var unchanged []chunk
		for _, chunks := range events {
			var content strings.Builder
			for _, c := range chunks {
				content.WriteString(c.Text)
			}
			if readable := t.Rules.Readable(content.String()); readable == content.String() {
				unchanged = append(unchanged, chunks...)
			} else if err := rewrite(ctx, t, chunks, content.String(), readable); err != nil {
				return err
			}
		}
		write(t, unchanged)
		return nil
	})
	return len(events) > 0, requests, err
}

// rewrite stores an event's content beside it, and its readable text in its chunks.
func rewrite(ctx context.Context, t *queue.Tx, chunks []chunk, content, readable string) error {
	pieces, first := memory.Split(readable), chunks[0]
	t.Exec(`UPDATE events SET original = coalesce(original, $2) WHERE id = $1`, first.Event, content)
	t.ReserveIDs(len(pieces) - len(chunks))
	if err := t.Flush(ctx); err != nil {
		return err
	}
	for len(chunks) < len(pieces) {
		chunks = append(chunks, chunk{ID: t.NextID(), Event: first.Event, Bank: first.Bank})
	}
	kept, changed := assign(chunks, pieces)
	write(t, slices.Concat(kept, changed))
	if !slices.ContainsFunc(changed, func(c chunk) bool { return c.Pending }) {
		return nil
	}

	// Text that is still to be extracted may now be in any of the changed chunks.
	var tasks queue.NewTasks
	var emptied []queue.TaskKey
	for _, c := range changed {
		if c.Text == "" {
			emptied = append(emptied, queue.TaskKey{ID: c.ID, Kind: policy.Extract})
		} else if !c.Pending && !c.GaveUp {
			tasks.Add(t, policy.Extract, c.Bank, c.ID)
		}
	}
	t.DeleteTasks(emptied)
	tasks.Insert(t)
	ended := kinds.UpdateEvents(t, []int64{first.ID})
	if err := t.Flush(ctx); err != nil {
		return err
	}
	ended.Emit(t)
	return nil
}

// assign gives each piece to the chunk that has its text already, or else to the
// next of the others. Chunks that are left over are emptied, not deleted, since facts
// cite them. A changed chunk loses its hash, so that a replace erases its facts.
func assign(chunks []chunk, pieces []string) (kept, changed []chunk) {
	var unplaced []int
	for position, piece := range pieces {
		i := slices.IndexFunc(chunks, func(c chunk) bool { return c.Text == piece && !c.Halved })
		if i < 0 {
			unplaced = append(unplaced, position)
			continue
		}
		chunks[i].Position = position
		kept, chunks = append(kept, chunks[i]), slices.Delete(chunks, i, i+1)
	}
	for i, c := range chunks {
		c.Position, c.Start, c.Hash, c.Text = len(pieces)+i, 0, nil, ""
		if i < len(unplaced) {
			c.Position, c.Text = unplaced[i], pieces[unplaced[i]]
		}
		changed = append(changed, c)
	}
	return kept, changed
}

func write(t *queue.Tx, chunks []chunk) {
	for i, c := range chunks {
		chunks[i].Terms = terms.Words(c.Bank, c.Text)
	}
	pg.Write(t.Tx, chunks, `INSERT INTO chunks (id, event, position, start, hash, event_bank, text, terms)
		SELECT id, event, position, start, hash, bank, text, terms::tsvector FROM {rows}
		ON CONFLICT (id) DO UPDATE SET position = excluded.position, start = excluded.start, hash = excluded.hash,
			event_bank = excluded.event_bank, text = excluded.text, terms = excluded.terms`)
}

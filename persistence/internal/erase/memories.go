package erase

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/retaind/retaind/persistence/internal/kinds"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/persistence/internal/terms"
	"github.com/retaind/retaind/policy"
)

// ErrOnlyWording reports an observation that can't be deleted by itself.
var ErrOnlyWording = errors.New("it is only an earlier wording, with no facts of its own")

// citesWithdrawn is true of a fact f that can't be extracted again.
const citesWithdrawn = `EXISTS (SELECT FROM chunks WHERE id = ANY(f.sources) AND text = '')`

// Fact erases a fact, and the text of the chunks that it came from.
func Fact(ctx context.Context, db *queue.DB, bank string, id int64) (Counts, []queue.Request, error) {
	return eraseItem(ctx, db, bank, "fact.deleted", "fact_id", id, func(e *erasure) error {
		e.facts = []int64{id}
		return e.withdraw(ctx, []int64{id}, Part, "")
	})
}

// Observation erases an observation by erasing its facts, as [Fact] does.
func Observation(ctx context.Context, db *queue.DB, bank string, id int64) (Counts, []queue.Request, error) {
	return eraseItem(ctx, db, bank, "observation.deleted", "observation_id", id, func(e *erasure) error {
		var successors []int64
		pg.Collect(e.t.Tx, &successors, `SELECT coalesce(superseded_by, 0) FROM observations WHERE id = $1 AND bank = $2`, id, bank)
		pg.Collect(e.t.Tx, &e.facts, `SELECT fact FROM evidence WHERE observation = $1`, id)
		switch err := e.t.Flush(ctx); {
		case err != nil:
			return err
		case len(successors) == 0:
			return ErrNotFound
		case len(e.facts) == 0:
			return fmt.Errorf("%w: delete observation %d, or one of its facts", ErrOnlyWording, successors[0])
		}
		return e.withdraw(ctx, e.facts, Part, "")
	})
}

// Correct gives a fact another text, and erases what was derived from the old one.
// The chunks that it came from are withdrawn, but their events keep their content.
func Correct(ctx context.Context, db *queue.DB, bank string, id int64, text string) ([]queue.Request, error) {
	_, requests, err := eraseItem(ctx, db, bank, "fact.corrected", "fact_id", id, func(e *erasure) error {
		e.reworded = []int64{id}
		if err := e.withdraw(ctx, e.reworded, Corrected, text); err != nil {
			return err
		}
		e.t.Exec(`UPDATE facts SET text = $2, terms = $3::text::tsvector, tags = safe_tags(bank, id, tags, terms) WHERE id = $1`,
			id, text, terms.Vector(bank, text))
		e.t.Exec(`WITH searched AS (UPDATE tasks SET vector = NULL WHERE id = $1) DELETE FROM embeddings WHERE id = $1`, id)
		if e.t.Rules.Embeddings {
			var embed queue.NewTasks
			embed.Add(e.t, policy.Embed, bank, id)
			embed.Upsert(e.t)
		}
		return nil
	})
	return requests, err
}

// withdraw empties the chunks that the facts cite. A correction is the text that takes the facts' place.
func (e *erasure) withdraw(ctx context.Context, facts []int64, extent Extent, correction string) error {
	type source struct {
		Chunk int64
		Text  string
		event
	}
	var (
		t              = e.t
		stated, texts  []string
		chunks, events []int64
		keys           [][]byte
		deletions      []Deletion
	)
	pg.Collect(t.Tx, &stated, `SELECT text FROM facts WHERE id = ANY($1) AND bank = $2`, facts, e.bank)
	pg.Each(t.Tx, func(s source) {
		d := s.deletion(e.bank, extent, pg.Digest(s.Text))
		chunks, events, texts, keys = append(chunks, s.Chunk), append(events, s.ID), append(texts, s.Text), append(keys, d.Key)
		if s.Text != "" {
			deletions = append(deletions, d)
		}
	}, `SELECT c.id AS chunk, c.text, `+eventColumns+` FROM chunks c JOIN events e ON e.id = c.event
		WHERE c.id = ANY(ARRAY(SELECT unnest(sources) FROM facts WHERE id = ANY($1) AND bank = $2))`, facts, e.bank)
	if err := t.Flush(ctx); err != nil {
		return err
	} else if len(stated) == 0 {
		return ErrNotFound
	}

	erased, said, stillTrue := wordsOf(stated...), wordsOf(texts...), wordsOf(correction)
	maps.DeleteFunc(erased, func(word string, _ bool) bool { return !said[word] || stillTrue[word] })
	if err := e.addBorrowers(ctx, events, erased); err != nil {
		return err
	}
	// During a rebuild a chunk may have yielded its facts twice, and the other set has the same statement.
	pg.Collect(t.Tx, &e.facts, `SELECT f.id FROM facts f JOIN rebuilds r USING (bank)
		WHERE f.id = ANY(ARRAY(`+citing+`)) AND (f.id < r.since) <> ($2 < r.since) AND NOT `+citesWithdrawn, chunks, facts[0])

	if extent == Corrected {
		t.Exec(`UPDATE events e SET original = (SELECT string_agg(text, '' ORDER BY position, start) FROM chunks WHERE event = e.id)
			WHERE id = ANY($1) AND original IS NULL`, events)
	} else {
		t.Exec(`UPDATE events SET original = NULL WHERE id = ANY($1)`, events)
		t.Exec(`UPDATE deletions SET extent = 'part' WHERE bank = $1 AND key = ANY($2) AND extent = 'corrected'`, e.bank, keys)
	}
	record(t, deletions)
	t.Exec(`UPDATE chunks SET text = '', terms = '', event_bank = $2 WHERE id = ANY($1)`, chunks, e.bank)
	t.Exec(`DELETE FROM tasks WHERE id = ANY($1)`, chunks)
	kinds.UpdateEvents(t, chunks)
	return t.Flush(ctx)
}

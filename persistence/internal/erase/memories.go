package erase

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/retaind/retaind/persistence/internal/journal"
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
	return eraseItem(ctx, db, journal.Erasure{Bank: bank, Outcome: "fact.deleted", ID: id}, func(e *erasure) error { return e.addFacts(ctx, []int64{id}) })
}

func (e *erasure) addFacts(ctx context.Context, ids []int64) error {
	e.facts, e.item.Facts = slices.Clone(ids), ids
	return e.withdraw(ctx, ids, Part, "")
}

// Observation erases an observation by erasing its facts, as [Fact] does.
func Observation(ctx context.Context, db *queue.DB, bank string, id int64) (Counts, []queue.Request, error) {
	return eraseItem(ctx, db, journal.Erasure{Bank: bank, Outcome: "observation.deleted", ID: id}, func(e *erasure) error {
		var successors, facts []int64
		pg.Collect(e.t.Tx, &successors, `SELECT coalesce(superseded_by, 0) FROM observations WHERE id = $1 AND bank = $2`, id, bank)
		pg.Collect(e.t.Tx, &facts, `SELECT fact FROM evidence WHERE observation = $1`, id)
		switch err := e.t.Flush(ctx); {
		case err != nil:
			return err
		case len(successors) == 0:
			return ErrNotFound
		case len(facts) == 0:
			return fmt.Errorf("%w: delete observation %d, or one of its facts", ErrOnlyWording, successors[0])
		}
		return e.addFacts(ctx, facts)
	})
}

// Correct gives a fact another text, and erases what was derived from the old one.
// The chunks that it came from are withdrawn, but their events keep their content.
func Correct(ctx context.Context, db *queue.DB, bank string, id int64, text string) ([]queue.Request, error) {
	item := journal.Erasure{Bank: bank, Outcome: "fact.corrected", ID: id, Correction: text}
	_, requests, err := eraseItem(ctx, db, item, func(e *erasure) error { return e.correct(ctx, id, text) })
	return requests, err
}

func (e *erasure) correct(ctx context.Context, id int64, text string) error {
	if err := e.withdraw(ctx, []int64{id}, Corrected, text); err != nil {
		return err
	}
	e.reworded = []int64{id}
	e.t.Exec(`UPDATE facts SET text = $2, terms = $3::text::tsvector, tags = safe_tags(bank, id, tags, terms) WHERE id = $1`,
		id, text, terms.Vector(e.bank, text))
	e.t.Exec(`WITH searched AS (UPDATE tasks SET vector = NULL WHERE id = $1) DELETE FROM embeddings WHERE id = $1`, id)
	if e.t.Rules.Embeddings {
		var embed queue.NewTasks
		embed.Add(e.t, policy.Embed, e.bank, id)
		embed.Upsert(e.t)
	}
	return nil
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

	if extent == Part {
		t.Exec(`UPDATE deletions SET extent = 'part' WHERE bank = $1 AND key = ANY($2) AND extent = 'corrected'`, e.bank, keys)
	}
	e.record(deletions)
	e.empty(chunks, extent)
	return t.Flush(ctx)
}

// empty takes the text out of chunks. Unless they are only corrected, their events lose it too.
func (e *erasure) empty(chunks []int64, extent Extent) {
	const ofChunks = `id = ANY(ARRAY(SELECT event FROM chunks WHERE id = ANY($1)))`
	t := e.t
	if extent == Corrected {
		t.Exec(`UPDATE events e SET original = (SELECT string_agg(text, '' ORDER BY position, start) FROM chunks WHERE event = e.id)
			WHERE original IS NULL AND `+ofChunks, chunks)
	} else {
		t.Exec(`UPDATE events SET original = NULL WHERE `+ofChunks, chunks)
	}
	t.Exec(`UPDATE chunks SET text = '', terms = '', event_bank = $2 WHERE id = ANY($1)`, chunks, e.bank)
	t.Exec(`DELETE FROM tasks WHERE id = ANY($1)`, chunks)
	kinds.UpdateEvents(t, chunks)
	e.withdrawn = append(e.withdrawn, chunks...)
}

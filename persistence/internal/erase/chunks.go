package erase

import (
	"context"
	"slices"

	"github.com/retaind/retaind/persistence/internal/kinds"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/policy"
)

// Counts says how much was erased. Observations leaves out history.
type Counts struct{ Events, Facts, Observations int }

// Chunks erases chunks of documents, and everything that may hold their text.
func Chunks(ctx context.Context, t *queue.Tx, bank string, chunks []int64) (Counts, error) {
	if len(chunks) == 0 {
		return Counts{}, nil
	}
	t.MarkErased(bank)
	t.Exec(`DELETE FROM chunks WHERE id = ANY($1)`, chunks)
	facts, reread, err := deleteFacts(ctx, t, bank, chunks)
	if err != nil {
		return Counts{}, err
	}
	observations, current, err := deleteObservations(ctx, t, bank, facts)
	if err != nil {
		return Counts{}, err
	}

	var unsupported []int64 // facts that remain, and whose observations are gone
	pg.Collect(t.Tx, &unsupported, `WITH cut AS (DELETE FROM evidence WHERE observation = ANY($1) RETURNING fact)
		SELECT id FROM facts WHERE id IN (SELECT fact FROM cut) ORDER BY id`, observations)
	t.Exec(`WITH vectors AS (DELETE FROM embeddings WHERE id = ANY($1)) DELETE FROM tasks WHERE id = ANY($1)`,
		slices.Concat(chunks, facts, observations))
	var changed []string
	if len(observations) > 0 {
		t.Exec(`UPDATE mental_models SET answer = NULL, evidence = '{}', evidence_hash = NULL, refreshed_at = NULL
			WHERE bank = $1 AND evidence && $2::bigint[]`, bank, observations)
		changed = append(changed, bank)
	}
	refreshes := kinds.AddRefreshes(t, changed...)
	if err := t.Flush(ctx); err != nil {
		return Counts{}, err
	}

	var again queue.NewTasks
	for _, id := range reread {
		again.Add(t, policy.Extract, bank, id)
	}
	for _, id := range unsupported {
		again.Add(t, policy.Consolidate, bank, id)
	}
	again.Upsert(t)
	kinds.UpdateEvents(t, reread)
	refreshes.Schedule()
	return Counts{Facts: len(facts), Observations: current}, nil
}

// deleteFacts deletes the facts that cite the chunks. It returns them, and the
// other chunks that they cited, which must be read again.
func deleteFacts(ctx context.Context, t *queue.Tx, bank string, chunks []int64) (facts, reread []int64, err error) {
	type fact struct {
		ID      int64
		Sources []int64
	}
	var cited []int64
	pg.Each(t.Tx, func(f fact) { facts, cited = append(facts, f.ID), append(cited, f.Sources...) },
		`DELETE FROM facts WHERE in_document AND sources && $1::bigint[] RETURNING id, sources`, chunks)
	if err := t.Flush(ctx); err != nil {
		return nil, nil, err
	}
	pg.Collect(t.Tx, &reread, `SELECT id FROM chunks WHERE id = ANY($1)`, cited)
	if err := t.Flush(ctx); err != nil {
		return nil, nil, err
	}
	if len(reread) > 0 {
		// Reading those chunks again yields these facts again. Postgres hashes
		// the array for ANY, which spares most facts the slower test.
		pg.Collect(t.Tx, &facts, `DELETE FROM facts WHERE bank = $1 AND sources[1] = ANY($2) AND sources <@ $2 RETURNING id`, bank, reread)
	}
	err = t.Flush(ctx)
	return facts, reread, err
}

// deleteObservations deletes those that the facts support, with their history and
// successors. It returns them all, and counts the current ones.
func deleteObservations(ctx context.Context, t *queue.Tx, bank string, facts []int64) (ids []int64, current int, err error) {
	type observation struct {
		ID      int64
		Current bool
	}
	pg.Each(t.Tx, func(o observation) {
		if ids = append(ids, o.ID); o.Current {
			current++
		}
	}, `WITH RECURSIVE lineage (id) AS (
			SELECT observation FROM evidence WHERE fact = ANY($2)
			UNION
			SELECT kin.id FROM lineage l, LATERAL (
				SELECT superseded_by AS id FROM observations WHERE id = l.id AND superseded_by IS NOT NULL
				UNION ALL SELECT id FROM observations WHERE bank = $1 AND superseded_by = l.id) kin)
		DELETE FROM observations WHERE id = ANY(ARRAY(SELECT id FROM lineage)) RETURNING id, superseded_by IS NULL AS current`, bank, facts)
	err = t.Flush(ctx)
	return ids, current, err
}

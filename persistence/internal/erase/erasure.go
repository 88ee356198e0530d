package erase

import (
	"context"
	"slices"
	"time"

	"github.com/retaind/retaind/persistence/internal/journal"
	"github.com/retaind/retaind/persistence/internal/kinds"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/policy"
)

// Counts says how much was erased. Observations leaves out history.
type Counts struct{ Events, Facts, Observations int }

func (c Counts) outcome() map[string]any {
	return map[string]any{"events": c.Events, "facts": c.Facts, "observations": c.Observations}
}

// citing is a query for the facts that cite any of the chunks $1. Each half has an index of its own.
const citing = `SELECT id FROM facts WHERE in_document AND sources && $1::bigint[]
	UNION ALL SELECT id FROM facts WHERE NOT in_document AND sources && $1::bigint[]`

// An erasure is what one transaction erases of a bank. Its maker lists where it starts, and calls run.
type erasure struct {
	t    *queue.Tx
	bank string

	// chunks and facts are to be deleted. Of reworded facts, only what was derived from them is.
	chunks, facts, reworded []int64
	observations            []int64
	// An erasure may be one step of many, and must not pay to derive again what a later step
	// erases. That is the events before horizon, or the facts that a rebuild since that id replaces.
	horizon time.Time
	since   int64
	// more is set if another step follows, which then refreshes the mental models.
	more bool

	gone Counts
	// item is for the journal, and withdrawn are the chunks that its Withdrawn are to name.
	item      journal.Erasure
	withdrawn []int64
}

// Chunks erases chunks, and everything that may hold their text.
func Chunks(ctx context.Context, t *queue.Tx, bank string, chunks []int64) (Counts, error) {
	e := erasure{t: t, bank: bank, chunks: chunks}
	err := e.run(ctx)
	return e.gone, err
}

func (e *erasure) run(ctx context.Context) error {
	if len(e.chunks)+len(e.facts)+len(e.reworded)+len(e.observations) == 0 {
		return nil
	}
	t := e.t
	t.MarkErased(e.bank)
	if len(e.chunks) > 0 {
		t.Exec(`DELETE FROM chunks WHERE id = ANY($1)`, e.chunks)
		pg.Collect(t.Tx, &e.facts, citing, e.chunks)
	}
	if err := t.Flush(ctx); err != nil {
		return err
	}

	deleted, unsupported := slices.Clone(e.chunks), slices.Clone(e.reworded)
	var reread, observations []int64
	for next := e.facts; ; {
		facts, chunks, err := e.deleteFacts(ctx, next)
		if err != nil {
			return err
		}
		lineage, current, err := deleteObservations(ctx, t, e.bank, slices.Concat(facts, e.reworded), e.observations)
		if err != nil {
			return err
		}
		deleted, reread, observations = append(deleted, facts...), append(reread, chunks...), append(observations, lineage...)
		e.gone.Facts, e.gone.Observations = e.gone.Facts+len(facts), e.gone.Observations+current

		known := len(unsupported)
		pg.Collect(t.Tx, &unsupported, `DELETE FROM evidence WHERE observation = ANY($1) RETURNING fact`, lineage)
		if err := t.Flush(ctx); err != nil {
			return err
		}
		if next, err = e.doomed(ctx, unsupported[known:]); err != nil {
			return err
		} else if len(next) == 0 {
			break
		}
	}
	t.Exec(`WITH vectors AS (DELETE FROM embeddings WHERE id = ANY($1)) DELETE FROM tasks WHERE id = ANY($1)`, slices.Concat(deleted, observations))
	return e.deriveAgain(ctx, reread, unsupported, observations)
}

// deriveAgain adds the tasks for chunks that have lost their facts, for facts that have
// lost their observations, and for the mental models, whose answers may rest on those.
func (e *erasure) deriveAgain(ctx context.Context, chunks, facts, observations []int64) error {
	t := e.t
	var remaining []int64
	pg.Collect(t.Tx, &remaining, `SELECT id FROM facts WHERE id = ANY($1) ORDER BY id`, facts)
	var changed []string
	if len(observations) > 0 {
		t.Exec(`UPDATE mental_models SET answer = NULL, evidence = '{}', evidence_hash = NULL, refreshed_at = NULL
			WHERE bank = $1 AND evidence && $2::bigint[]`, e.bank, observations)
		if !e.more {
			changed = append(changed, e.bank)
		}
	}
	refreshes := kinds.AddRefreshes(t, changed...)
	if err := t.Flush(ctx); err != nil {
		return err
	}

	var again queue.NewTasks
	for _, id := range slices.Compact(slices.Sorted(slices.Values(chunks))) {
		again.Add(t, policy.Extract, e.bank, id)
	}
	for _, id := range remaining {
		again.Add(t, policy.Consolidate, e.bank, id)
	}
	again.Upsert(t)
	kinds.UpdateEvents(t, chunks)
	refreshes.Schedule()
	return nil
}

// doomed returns those of the facts that a later step would erase.
func (e *erasure) doomed(ctx context.Context, facts []int64) (doomed []int64, err error) {
	switch {
	case !e.horizon.IsZero():
		pg.Collect(e.t.Tx, &doomed, `SELECT id FROM facts f WHERE id = ANY($1)
			AND (SELECT min(time) FROM events WHERE id = ANY(ARRAY(SELECT event FROM chunks WHERE id = ANY(f.sources)))) < $2`, facts, e.horizon)
	case e.since != 0:
		pg.Collect(e.t.Tx, &doomed, `SELECT id FROM facts f WHERE id = ANY($1) AND id < $2 AND `+derivedAgain, facts, e.since)
	}
	err = e.t.Flush(ctx)
	return doomed, err
}

// deleteFacts deletes facts. It returns them, and the chunks that they cited and that must be read again.
func (e *erasure) deleteFacts(ctx context.Context, ids []int64) (facts, reread []int64, err error) {
	type fact struct {
		ID      int64
		Sources []int64
	}
	t := e.t
	var cited []int64
	pg.Each(t.Tx, func(f fact) { facts, cited = append(facts, f.ID), append(cited, f.Sources...) },
		`DELETE FROM facts WHERE id = ANY($1) RETURNING id, sources`, ids)
	if err := t.Flush(ctx); err != nil || e.since != 0 { // a rebuild has read them again already
		return facts, nil, err
	}
	pg.Collect(t.Tx, &reread, `SELECT id FROM chunks c WHERE id = ANY($1) AND text <> ''
		AND ((SELECT time FROM events WHERE id = c.event) < $2) IS NOT TRUE`, cited, pg.NullIfZero(e.horizon))
	if err := t.Flush(ctx); err != nil {
		return nil, nil, err
	}
	if len(reread) > 0 {
		// Reading those chunks again yields these facts again.
		pg.Collect(t.Tx, &facts, `DELETE FROM facts WHERE id = ANY(ARRAY(`+citing+`)) AND sources <@ $1 RETURNING id`, reread)
	}
	err = t.Flush(ctx)
	return facts, reread, err
}

// deleteObservations deletes the named ones and those that the facts support, with their
// history and successors. It returns them all, and counts the current ones.
func deleteObservations(ctx context.Context, t *queue.Tx, bank string, facts, named []int64) (ids []int64, current int, err error) {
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
			UNION SELECT unnest($3::bigint[])
			UNION
			SELECT kin.id FROM lineage l, LATERAL (
				SELECT superseded_by AS id FROM observations WHERE id = l.id AND superseded_by IS NOT NULL
				UNION ALL SELECT id FROM observations WHERE bank = $1 AND superseded_by = l.id) kin)
		DELETE FROM observations WHERE id = ANY(ARRAY(SELECT id FROM lineage)) RETURNING id, superseded_by IS NULL AS current`, bank, facts, named)
	err = t.Flush(ctx)
	return ids, current, err
}

package persistence

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/policy"
)

// erase deletes chunks of documents, and everything that may hold their text:
// the facts that cite them, the observations that drew on those, along with
// their history and successors, and the answers that drew on these. What those
// also drew on is owed again, so that it is rebuilt.
func (t *tx) erase(ctx context.Context, bank string, chunks []int64) (Forgotten, error) {
	if len(chunks) == 0 {
		return Forgotten{}, nil
	}
	var facts, sources, observations []int64
	t.warnRounds(bank)
	t.exec(`DELETE FROM chunks WHERE id = ANY($1)`, chunks)
	t.each(func(rows pgx.Rows) error {
		var id int64
		var cited []int64
		err := rows.Scan(&id, &cited)
		facts, sources = append(facts, id), append(sources, cited...)
		return err
	}, `DELETE FROM facts WHERE in_document AND sources && $1::bigint[] RETURNING id, sources`, chunks)
	if err := t.flush(ctx); err != nil {
		return Forgotten{}, err
	}

	var reread, regroup []int64
	collect(t, &reread, `SELECT id FROM chunks WHERE id = ANY($1)`, sources)
	if err := t.flush(ctx); err != nil {
		return Forgotten{}, err
	}
	if len(reread) > 0 {
		// Reading those chunks again yields these facts again. Postgres hashes
		// the array for ANY, which spares most facts the slower test.
		collect(t, &facts, `DELETE FROM facts WHERE bank = $1 AND sources[1] = ANY($2) AND sources <@ $2 RETURNING id`, bank, reread)
		if err := t.flush(ctx); err != nil {
			return Forgotten{}, err
		}
	}

	gone := Forgotten{Facts: len(facts)}
	t.each(func(rows pgx.Rows) error {
		var id int64
		var current bool
		err := rows.Scan(&id, &current)
		if observations = append(observations, id); current {
			gone.Observations++
		}
		return err
	}, `WITH RECURSIVE lineage (id) AS (
			SELECT observation FROM evidence WHERE fact = ANY($2)
			UNION
			SELECT kin.id FROM lineage l, LATERAL (
				SELECT superseded_by AS id FROM observations WHERE id = l.id AND superseded_by IS NOT NULL
				UNION ALL SELECT id FROM observations WHERE bank = $1 AND superseded_by = l.id) kin)
		DELETE FROM observations WHERE id = ANY(ARRAY(SELECT id FROM lineage)) RETURNING id, superseded_by IS NULL`, bank, facts)
	if err := t.flush(ctx); err != nil {
		return Forgotten{}, err
	}

	var refreshing []string
	collect(t, &regroup, `WITH cut AS (DELETE FROM evidence WHERE observation = ANY($1) RETURNING fact)
		SELECT id FROM facts WHERE id IN (SELECT fact FROM cut) ORDER BY id`, observations)
	t.exec(`WITH vectors AS (DELETE FROM embeddings WHERE id = ANY($1)) DELETE FROM tasks WHERE id = ANY($1)`,
		slices.Concat(chunks, facts, observations))
	if len(observations) > 0 {
		t.exec(`UPDATE mental_models SET answer = NULL, evidence = '{}', evidence_hash = NULL, refreshed_at = NULL
			WHERE bank = $1 AND evidence && $2::bigint[]`, bank, observations)
		t.oweRefreshes(&refreshing, []string{bank})
	}
	if err := t.flush(ctx); err != nil {
		return Forgotten{}, err
	}

	var again owed
	for _, id := range reread {
		again.add(t, policy.Extract, bank, id)
	}
	for _, id := range regroup {
		again.add(t, policy.Consolidate, bank, id)
	}
	again.insert(t)
	t.restate(reread)
	if len(refreshing) > 0 {
		t.owe(policy.Refresh, bank)
	}
	return gone, nil
}

// warnRounds makes the bank's rounds that are still to be admitted look for what is erased.
func (t *tx) warnRounds(bank string) {
	t.exec(`UPDATE operations SET erased_in = fence WHERE bank = $1 AND fence <> 0`, bank)
}

// dropErased takes out of calls what has been erased since it was loaded, so that
// it is not sent to the model. It returns the calls before the first that is left
// with nothing to ask.
func (t *tx) dropErased(ctx context.Context, kind policy.Kind, calls []*Call) ([]*Call, error) {
	var tasks, observations, left []int64
	for _, call := range calls {
		for _, task := range call.Tasks {
			tasks = append(tasks, task.ID)
		}
		for _, o := range call.Prompt.Observations {
			observations = append(observations, o.ID)
		}
	}
	collect(t, &left, `SELECT id FROM tasks WHERE id = ANY($1) AND kind = $2 UNION ALL SELECT id FROM observations WHERE id = ANY($3)`,
		tasks, string(kind), observations)
	if err := t.flush(ctx); err != nil {
		return nil, err
	}
	for i, call := range calls {
		p := &call.Prompt
		kept, shown := keep(call.Tasks, left, func(t *Task) int64 { return t.ID }), keep(p.Observations, left, func(o memory.Observation) int64 { return o.ID })
		if len(kept) == 0 || kind == policy.Refresh && len(shown) == 0 {
			return calls[:i], nil
		}
		call.Tasks, p.Observations = kept, shown
		p.Chunks = keep(p.Chunks, left, func(c memory.Chunk) int64 { return c.ID })
		p.Facts = keep(p.Facts, left, func(f memory.Fact) int64 { return f.ID })
	}
	return calls, nil
}

// keep returns a copy of the items whose ids are among those given.
func keep[T any](items []T, ids []int64, id func(T) int64) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !slices.Contains(ids, id(item)) })
}

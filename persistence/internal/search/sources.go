package search

import (
	"context"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/retaind/retaind/memory"
)

const (
	maxCitedSources = 10
	// maxTracedFacts is how many of an observation's facts, the last added, are
	// traced to their events. Each of the rest counts as one source.
	maxTracedFacts = 50
)

// maxLinkedFacts is how many of an observation's facts, the last added, link it to turns in ranking.
const maxLinkedFacts = 10

// readLinks reads what each fact is evidence for. If events are searched, it
// also traces observations to their chunks, and reads the chunks behind the facts.
func (r *recall) readLinks(ctx context.Context, derived []match) error {
	byID := map[int64]*candidate{}
	var facts, observations, chunks []int64
	for _, m := range derived {
		if byID[m.id] = m.candidate; m.is == memory.TypeFact {
			facts, chunks = append(facts, m.id), append(chunks, m.sources...)
		} else {
			observations = append(observations, m.id)
		}
	}
	batch := newBatch()
	each := func(sql string, ids []int64, found func(*candidate, []int64)) {
		if len(ids) == 0 {
			return
		}
		batch.Queue(sql, ids).Query(func(rows pgx.Rows) error {
			var id int64
			var linked []int64
			_, err := pgx.ForEachRow(rows, []any{&id, &linked}, func() error {
				found(byID[id], slices.Clone(linked))
				return nil
			})
			return err
		})
	}
	// A fact that is not yet consolidated has no row here, and so is not outdated.
	each(`SELECT fact, array_agg(observation) FILTER (WHERE (SELECT superseded_by IS NULL FROM observations WHERE id = observation))
		FROM evidence WHERE fact = ANY ($1::bigint[]) GROUP BY fact`, facts,
		func(c *candidate, current []int64) { c.supports, c.outdated = current, len(current) == 0 })
	if r.events != nil {
		each(`SELECT o.id, ARRAY(SELECT unnest((SELECT sources FROM facts WHERE id = fact)) FROM (
				SELECT fact FROM evidence WHERE observation = o.id ORDER BY fact DESC LIMIT `+strconv.Itoa(maxLinkedFacts)+`) linked)
			FROM unnest($1::bigint[]) o (id)`, observations,
			func(c *candidate, chunks []int64) { c.sources = slices.Compact(slices.Sorted(slices.Values(chunks))) })
		if chunks = slices.DeleteFunc(chunks, func(id int64) bool { return r.events.candidates[id] != nil }); len(chunks) > 0 {
			r.events.read(batch, `SELECT unnest(@ids::bigint[])`, pgx.NamedArgs{"ids": chunks})
		}
	}
	return send(ctx, r.pool, batch)
}

// citeSources fills in the events behind each result that has none yet.
func citeSources(ctx context.Context, pool *pgxpool.Pool, results []memory.Recalled) error {
	if !slices.ContainsFunc(results, func(r memory.Recalled) bool { return r.SourceCount == 0 }) {
		return nil
	}
	ids := make([]int64, len(results))
	for i, r := range results {
		ids[i] = r.ID
	}
	// No two rows share an id, so each id is tried as both a fact and an observation.
	// The nested arrays leave the planner nothing but lookups by key.
	batch := newBatch()
	batch.Queue(`
		SELECT n, key, document, time, traced + untraced
		FROM unnest($1::bigint[]) WITH ORDINALITY result (id, n),
		LATERAL (SELECT greatest(count(*) - $2::integer, 0) AS untraced FROM evidence WHERE observation = result.id) rest,
		LATERAL (
			SELECT id, key, document, time, count(*) OVER () AS traced FROM events WHERE id = ANY (ARRAY(
				SELECT event FROM chunks WHERE id = ANY (ARRAY(
					SELECT unnest(sources) FROM facts WHERE id = ANY (result.id || ARRAY(
						SELECT fact FROM evidence WHERE observation = result.id ORDER BY fact DESC LIMIT $2::integer))))))
			ORDER BY time DESC, id DESC LIMIT $3) source
		ORDER BY n, time DESC, source.id DESC`, ids, maxTracedFacts, maxCitedSources,
	).Query(func(rows pgx.Rows) error {
		var n, count int
		var source memory.Source
		_, err := pgx.ForEachRow(rows, []any{&n, &source.EventID, &source.DocumentID, &source.Time, &count}, func() error {
			source.Time = source.Time.UTC()
			r := &results[n-1]
			r.Sources, r.SourceCount = append(r.Sources, source), count
			return nil
		})
		return err
	})
	return pool.SendBatch(ctx, batch).Close()
}

package search

import (
	"context"
	"math"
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

// describe turns matches into results, with their tags and the events behind them.
func describe(ctx context.Context, pool *pgxpool.Pool, matches []match) ([]memory.Recalled, error) {
	results, ids := make([]memory.Recalled, len(matches)), make([]int64, len(matches))
	for i, m := range matches {
		results[i], ids[i] = m.recalled(), m.id
	}
	batch := newBatch()
	if len(ids) > 0 {
		readTags(batch, ids, results)
		citeSources(batch, ids, results)
	}
	return results, send(ctx, pool, batch)
}

func (m match) recalled() memory.Recalled {
	r := memory.Recalled{
		ID: m.id, Type: m.is, Text: m.text, Time: m.time, Speaker: m.speaker,
		Outdated: m.outdated, Score: math.Round(m.score*1e4) / 1e4, Sources: []memory.Source{},
	}
	if m.is == memory.TypeEvent {
		r.Sources, r.SourceCount = []memory.Source{{EventID: m.key, DocumentID: m.document, Time: m.time}}, 1
	}
	return r
}

func readTags(batch *pgx.Batch, ids []int64, results []memory.Recalled) {
	batch.Queue(`
		SELECT id, safe_tags(bank, id, tags, terms) FROM facts WHERE id = ANY ($1) UNION ALL
		SELECT id, safe_tags(bank, id, tags, terms) FROM observations WHERE id = ANY ($1) UNION ALL
		SELECT id, (SELECT tags FROM events WHERE id = event) FROM chunks WHERE id = ANY ($1)`, ids,
	).Query(func(rows pgx.Rows) error {
		var id int64
		var tags []string
		_, err := pgx.ForEachRow(rows, []any{&id, &tags}, func() error {
			results[slices.Index(ids, id)].Tags, tags = tags, nil
			return nil
		})
		return err
	})
}

func citeSources(batch *pgx.Batch, ids []int64, results []memory.Recalled) {
	// No two rows share an id, so each id is tried as both a fact and an observation.
	// The nested arrays leave the planner nothing but lookups by key.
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
}

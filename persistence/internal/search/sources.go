package search

import (
	"context"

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

// citeSources fills in the events behind each result.
func citeSources(ctx context.Context, pool *pgxpool.Pool, results []memory.Recalled) error {
	if len(results) == 0 {
		return nil
	}
	ids := make([]int64, len(results))
	for i, r := range results {
		ids[i] = r.ID
	}
	// Facts and observations never share an id, so each id is tried as both.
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

package main

import (
	"context"
	"runtime"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/builtin"
)

const seedBatch = 5000

// seed stores a load's events without a worker, and has then write what follows from each batch.
func (s *site) seed(ctx context.Context, l load, state string, then func(pgx.Tx, []bankChunk) error) error {
	s.say("seeding %s", l)
	// Counting would make the transactions wait for each other's banks.
	if err := s.setCounting(ctx, "DISABLE"); err != nil {
		return err
	}
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(runtime.NumCPU())
	for batch := range batches(l.messages(), seedBatch) {
		if running.Err() != nil {
			break
		}
		group.Go(func() error {
			return pgx.BeginFunc(running, s.db, func(tx pgx.Tx) error {
				if _, err := tx.Exec(running, `SET LOCAL enable_seqscan = off; SET LOCAL jit = off`); err != nil {
					return err
				}
				chunks, err := insertEvents(running, tx, batch, state)
				if err != nil {
					return err
				}
				return then(tx, chunks)
			})
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return s.setCounting(ctx, "ENABLE")
}

func (s *site) setCounting(ctx context.Context, verb string) error {
	for _, table := range []string{"events", "tasks", "facts", "observations"} {
		if _, err := s.db.Exec(ctx, "ALTER TABLE "+table+" "+verb+" TRIGGER USER"); err != nil {
			return err
		}
	}
	return nil
}

// settle gives the seeded banks their counts, and leaves the tables as autovacuum would.
func (s *site) settle(ctx context.Context) error {
	if _, err := s.db.Exec(ctx, `INSERT INTO banks (bank, pending, ingested, facts, observations)
		SELECT bank, pending, ingested, coalesce(facts, 0), coalesce(observations, 0)
		FROM (SELECT bank, count(*) FILTER (WHERE state = 'pending') AS pending, count(*) FILTER (WHERE state = 'ok') AS ingested FROM events GROUP BY bank) e
		LEFT JOIN (SELECT bank, count(*) AS facts FROM facts GROUP BY bank) f USING (bank)
		LEFT JOIN (SELECT bank, count(*) AS observations FROM observations GROUP BY bank) o USING (bank)`); err != nil {
		return err
	}
	if _, err := s.db.Exec(ctx, `INSERT INTO totals (pending, ingested, facts, observations)
		SELECT sum(pending), sum(ingested), sum(facts), sum(observations) FROM banks`); err != nil {
		return err
	}
	_, err := s.db.Exec(ctx, "VACUUM ANALYZE")
	return err
}

// seedPending stores events that are still to be extracted.
func (s *site) seedPending(ctx context.Context, l load) error {
	err := s.seed(ctx, l, "pending", func(tx pgx.Tx, chunks []bankChunk) error {
		banks, ids := chunkKeys(chunks)
		_, err := tx.Exec(ctx, `INSERT INTO tasks (bank, kind, id) SELECT unnest($1::text[]), 'extract', unnest($2::bigint[])`, banks, ids)
		return err
	})
	if err != nil {
		return err
	}
	return s.settle(ctx)
}

// seedMemories stores events with the builtin model's facts, each of which
// supports an observation of its own. The indexes are built last, for speed.
func (s *site) seedMemories(ctx context.Context, loads ...load) error {
	if len(loads) == 0 {
		return nil
	}
	rows, _ := s.db.Query(ctx, `SELECT indexrelid::regclass::text, pg_get_indexdef(indexrelid) FROM pg_index
		WHERE indrelid = ANY('{chunks,facts,observations,evidence}'::regclass[]) AND NOT indisunique ORDER BY 1 DESC`)
	indexes, err := pgx.CollectRows(rows, pgx.RowToStructByPos[struct{ Name, Definition string }]) // and the query's error
	if err != nil {
		return err
	}
	for _, index := range indexes {
		if _, err := s.db.Exec(ctx, "DROP INDEX "+index.Name); err != nil {
			return err
		}
	}
	for _, l := range loads {
		if err := s.seed(ctx, l, "ok", func(tx pgx.Tx, chunks []bankChunk) error { return remember(ctx, tx, chunks) }); err != nil {
			return err
		}
	}
	s.say("building indexes")
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.NumCPU(), 4))
	for _, index := range indexes {
		group.Go(func() error {
			_, err := s.db.Exec(running, "BEGIN; SET LOCAL maintenance_work_mem = '256MB'; "+index.Definition+"; COMMIT")
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return s.settle(ctx)
}

func remember(ctx context.Context, tx pgx.Tx, chunks []bankChunk) error {
	var facts factRows
	for _, c := range chunks {
		answer, err := ask(ctx, builtin.Model{}, memory.Prompt{Task: memory.Extract, Chunks: []memory.Chunk{c.Chunk}})
		if err != nil {
			return err
		}
		facts.add(c.bank, answer.Facts)
	}
	_, err := tx.Exec(ctx, `WITH f AS (`+insertFacts+` RETURNING nextval('ids') AS observation, *),
		o AS (INSERT INTO observations (id, bank, text, time, stated_at, terms) SELECT observation, bank, text, time, stated_at, terms FROM f)
		INSERT INTO evidence SELECT observation, id FROM f`, facts.args()...)
	return err
}

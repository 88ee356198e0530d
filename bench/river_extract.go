package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/riverqueue/river"

	"github.com/retaind/retaind/memory"
)

// callsPerJob is as many extraction calls as one of retaind's rounds may make.
const callsPerJob = 8

// chunkColumns follows a FROM that yields the chunk's id as o.id.
const chunkColumns = `, LATERAL (SELECT event, text FROM chunks WHERE id = o.id LIMIT 1) c,
	LATERAL (SELECT key, role, name, context, time, utc_offset FROM events WHERE id = c.event AND state = 'pending' LIMIT 1) e`

// extractEvent leaves its completion to River, which does that in batches. The
// event's state makes the job safe to repeat.
func (p *riverPipeline) extractEvent(ctx context.Context, job *river.Job[extractEvent]) error {
	save, err := p.extract(ctx, job.Args.Bank, `(SELECT $1::bigint AS id) o`, job.Args.Chunk)
	if err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, p.pool, save)
}

func (p *riverPipeline) extractBank(ctx context.Context, job *river.Job[extractBank]) error {
	bank := job.Args.Bank
	save, err := p.extract(ctx, bank, `(SELECT id FROM owed WHERE bank = $1 AND kind = 'extract' ORDER BY id LIMIT $2) o`, bank, batchSize*callsPerJob)
	if err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, p.pool, func(tx pgx.Tx) error {
		if err := save(tx); err != nil {
			return err
		}
		return finish(ctx, p, tx, job, bank)
	})
}

// extract asks the model about the chunks that a subquery names, with no
// transaction open, and returns what saves the answers.
func (p *riverPipeline) extract(ctx context.Context, bank, from string, args ...any) (save func(pgx.Tx) error, err error) {
	var ids, events []int64
	var keys []string
	rows, _ := p.pool.Query(ctx, `SELECT o.id, c.*, e.* FROM `+from+chunkColumns, args...) // CollectRows returns the error
	chunks, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (c memory.Chunk, err error) {
		var event int64
		var key string
		var offset int
		err = row.Scan(&c.ID, &event, &c.Text, &key, &c.Role, &c.Name, &c.Context, &c.Time, &offset)
		c.Time = c.Time.In(time.FixedZone("", offset))
		ids, events, keys = append(ids, c.ID), append(events, event), append(keys, key)
		return c, err
	})
	if err != nil || len(chunks) == 0 {
		return func(pgx.Tx) error { return nil }, err
	}

	var facts factRows
	var used memory.Usage
	calls := 0
	for some := range slices.Chunk(chunks, batchSize) {
		answer, err := ask(ctx, p.meter, memory.Prompt{Task: memory.Extract, Chunks: some})
		if err != nil {
			return nil, err
		}
		facts.add(bank, answer.Facts)
		calls, used = calls+1, memory.Usage{Input: used.Input + answer.Usage.Input, Output: used.Output + answer.Usage.Output}
	}

	var batch pgx.Batch
	batch.Queue(`UPDATE events SET state = 'ok' WHERE id = ANY($1) AND state = 'pending'`, events).Exec(allOf(len(events)))
	if p.perBank {
		batch.Queue(`DELETE FROM owed WHERE bank = $1 AND kind = 'extract' AND id = ANY($2)`, bank, ids)
	}
	if len(facts.banks) > 0 {
		batch.Queue(`WITH f AS (`+insertFacts+` RETURNING bank, id) INSERT INTO owed SELECT bank, 'consolidate', id FROM f`, facts.args()...)
	}
	if err := account(&batch, bank, memory.Extract, calls, used, "retain.completed", map[string]any{"event_ids": keys}); err != nil {
		return nil, err
	}
	return func(tx pgx.Tx) error {
		err := tx.SendBatch(ctx, &batch).Close()
		if err == nil && len(facts.banks) > 0 {
			_, err = p.client.InsertTx(ctx, tx, consolidateBank{bank}, nil)
		}
		return err
	}, nil
}

// allOf fails a statement that changed other than n rows.
func allOf(n int) func(pgconn.CommandTag) error {
	return func(tag pgconn.CommandTag) error {
		if tag.RowsAffected() != int64(n) {
			return errors.New("another job has done this work")
		}
		return nil
	}
}

// account queues a job's usage and its outcome. There is no row for the whole fleet to wait on.
func account(batch *pgx.Batch, bank string, task memory.Purpose, calls int, used memory.Usage, kind string, data map[string]any) error {
	batch.Queue(`INSERT INTO usage AS u (bank, day, kind, result, calls, input, output, cost) VALUES ($1, current_date, $2, 'ok', $3, $4, $5, 0)
		ON CONFLICT (bank, day, kind, result) DO UPDATE SET calls = u.calls + $3, input = u.input + $4, output = u.output + $5`,
		bank, string(task), calls, used.Input, used.Output)
	encoded, err := json.Marshal(data)
	if err != nil {
		return err
	}
	body, err := json.Marshal(memory.Outcome{ID: rand.Text(), Type: kind, Bank: bank, Time: time.Now().UTC(), Data: encoded})
	batch.Queue(`INSERT INTO outbox (bank, type, body) VALUES ($1, $2, $3)`, bank, kind, body)
	return err
}

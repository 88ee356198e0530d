package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/persistence/internal/terms"
)

func (p *riverPipeline) consolidate(ctx context.Context, job *river.Job[consolidateBank]) error {
	bank := job.Args.Bank
	prompt, ids, err := p.loadFacts(ctx, bank)
	if err != nil {
		return err
	}
	var batch pgx.Batch
	if len(prompt.Facts) > 0 {
		answer, err := ask(ctx, p.meter, prompt)
		if err != nil {
			return err
		}
		if err := queueChanges(&batch, bank, prompt, answer, ids); err != nil {
			return err
		}
	}
	return pgx.BeginFunc(ctx, p.pool, func(tx pgx.Tx) error {
		if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
			return err
		}
		return finish(ctx, p, tx, job, bank)
	})
}

// loadFacts returns the bank's next prompt, by retaind's rule for which
// observations to show, and a new id for each of its facts.
func (p *riverPipeline) loadFacts(ctx context.Context, bank string) (prompt memory.Prompt, ids []int64, err error) {
	prompt.Task = memory.Consolidate
	var texts []string
	var batch pgx.Batch
	batch.Queue(`SELECT nextval('ids'), o.id, f.*
		FROM (SELECT id FROM owed WHERE bank = $1 AND kind = 'consolidate' ORDER BY id LIMIT $2) o,
		LATERAL (SELECT text, speaker, time, stated_at FROM facts WHERE id = o.id LIMIT 1) f`, bank, batchSize,
	).Query(func(rows pgx.Rows) (err error) {
		prompt.Facts, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (f memory.Fact, err error) {
			var id int64
			err = row.Scan(&id, &f.ID, &f.Text, &f.Speaker, &f.Time, &f.StatedAt)
			ids, texts = append(ids, id), append(texts, f.Text)
			return f, err
		})
		return err
	})
	batch.Queue(`SELECT id, text, time, stated_at FROM observations WHERE bank = $1 AND superseded_by IS NULL
		ORDER BY id DESC LIMIT $2`, bank, persistence.MaxRelated+1,
	).Query(func(rows pgx.Rows) (err error) {
		prompt.Observations, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (o memory.Observation, err error) {
			err = row.Scan(&o.ID, &o.Text, &o.Time, &o.StatedAt)
			return o, err
		})
		return err
	})
	err = p.pool.SendBatch(ctx, &batch).Close()
	if err == nil && len(texts) > 0 && len(prompt.Observations) > persistence.MaxRelated {
		prompt.Observations, err = p.store.Related(ctx, bank, texts, nil, persistence.MaxRelated)
	}
	return prompt, ids, err
}

// observationRows are the columns of observations to write. An id of 0 is for
// an old wording, which nothing refers to.
type observationRows struct {
	ids, successors []int64
	texts, terms    []string
	times, stated   []time.Time
}

func (r *observationRows) add(bank string, o memory.Observation, successor int64) {
	vector := ""
	if successor == 0 {
		vector = terms.Vector(bank, o.Text)
	}
	r.ids, r.successors = append(r.ids, o.ID), append(r.successors, successor)
	r.texts, r.terms = append(r.texts, o.Text), append(r.terms, vector)
	r.times, r.stated = append(r.times, o.Time), append(r.stated, o.StatedAt)
}

type links struct{ from, to []int64 }

func (l *links) add(from, to int64) { l.from, l.to = append(l.from, from), append(l.to, to) }

func (l *links) queue(batch *pgx.Batch, sql string) {
	if len(l.from) > 0 {
		batch.Queue(sql, l.from, l.to)
	}
}

// homes returns the observation that each change writes, and the current one that each fact joins.
func homes(changes []memory.Change, fresh []int64) (ids []int64, byFact map[int64]int64, err error) {
	ids, byFact = make([]int64, len(changes)), map[int64]int64{}
	for i, change := range changes {
		switch {
		case change.Action == memory.Update || change.Action == memory.Merge:
			ids[i] = change.Observations[0]
		case len(fresh) == 0:
			return nil, nil, fmt.Errorf("the model made more observations than it had facts, in %d changes", len(changes))
		default:
			ids[i], fresh = fresh[0], fresh[1:]
		}
		for _, fact := range change.Facts {
			if change.Action != memory.Archive {
				byFact[fact] = ids[i]
			}
		}
	}
	return ids, byFact, nil
}

// queueChanges writes the rows that retaind writes for the same answer.
func queueChanges(batch *pgx.Batch, bank string, prompt memory.Prompt, answer memory.Answer, fresh []int64) error {
	facts, shown := map[int64]memory.Fact{}, map[int64]memory.Observation{}
	for _, f := range prompt.Facts {
		facts[f.ID] = f
	}
	for _, o := range prompt.Observations {
		shown[o.ID] = o
	}
	ids, home, err := homes(answer.Changes, fresh)
	if err != nil {
		return err
	}

	var rows observationRows
	var evidence, retired, merged links
	counts := map[memory.Action]int{}
	for i, change := range answer.Changes {
		counts[change.Action]++
		o, successor := memory.Observation{ID: ids[i], Text: change.Text}, int64(0)
		absorb := func(at, stated time.Time) { o.Time, o.StatedAt = later(o.Time, at), later(o.StatedAt, stated) }
		for _, id := range change.Facts {
			absorb(facts[id].Time, facts[id].StatedAt)
			evidence.add(o.ID, id)
		}
		switch change.Action {
		case memory.Create:
		case memory.Update, memory.Merge:
			for _, id := range change.Observations {
				if absorb(shown[id].Time, shown[id].StatedAt); id != o.ID {
					retired.add(id, o.ID)
					merged.add(id, o.ID)
				}
			}
			if old := shown[o.ID]; old.Text != o.Text {
				old.ID = 0
				rows.add(bank, old, o.ID)
			}
		case memory.Supersede:
			for _, id := range change.Observations {
				retired.add(id, o.ID)
			}
		case memory.Archive:
			if successor = home[change.OutdatedBy]; len(change.Observations) > 0 {
				successor = change.Observations[0]
			}
		}
		rows.add(bank, o, successor)
	}

	batch.Queue(`DELETE FROM owed WHERE bank = $1 AND kind = 'consolidate' AND id = ANY($2)`, bank, slices.Collect(maps.Keys(facts))).Exec(allOf(len(facts)))
	batch.Queue(`INSERT INTO observations (id, superseded_by, bank, text, terms, time, stated_at)
		SELECT coalesce(nullif(id, 0), nextval('ids')), nullif(successor, 0), $1, text, terms::tsvector, time, stated_at
		FROM unnest($2::bigint[], $3::bigint[], $4::text[], $5::text[], $6::timestamptz[], $7::timestamptz[]) u (id, successor, text, terms, time, stated_at)
		ON CONFLICT (id) DO UPDATE SET text = excluded.text, terms = excluded.terms, time = excluded.time,
			stated_at = excluded.stated_at, updated_at = now()`, bank, rows.ids, rows.successors, rows.texts, rows.terms, rows.times, rows.stated)
	retired.queue(batch, `UPDATE observations SET superseded_by = ($2::bigint[])[array_position($1::bigint[], id)], terms = '', updated_at = now()
		WHERE id = ANY($1)`)
	merged.queue(batch, `WITH moved AS (DELETE FROM evidence WHERE observation = ANY($1) RETURNING *)
		INSERT INTO evidence SELECT ($2::bigint[])[array_position($1::bigint[], observation)], fact FROM moved ON CONFLICT DO NOTHING`)
	evidence.queue(batch, `INSERT INTO evidence SELECT * FROM unnest($1::bigint[], $2::bigint[]) ON CONFLICT DO NOTHING`)
	return account(batch, bank, memory.Consolidate, 1, answer.Usage, "consolidation.completed", map[string]any{
		"facts": len(facts), "observation_ids": ids, "created": counts[memory.Create], "updated": counts[memory.Update],
		"merged": counts[memory.Merge], "superseded": counts[memory.Supersede] + counts[memory.Archive],
	})
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

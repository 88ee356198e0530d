package persistence

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/retaind/retaind/policy"
)

// A Replay selects tasks that were given up. A zero field selects any.
type Replay struct {
	Bank  string
	Kind  policy.Kind
	Cause policy.Class
	// Since and Until bound the time at which they were given up.
	Since, Until time.Time
	// DryRun only counts them.
	DryRun bool
}

// Replay reopens the selected tasks, each with all its attempts, and counts them by kind.
func (w *Writer) Replay(ctx context.Context, r Replay) (map[policy.Kind]int, []Request, error) {
	const selected = `gave_up_at IS NOT NULL AND @bank IN ('', bank) AND @kind IN ('', kind) AND @cause IN ('', cause)
		AND gave_up_at BETWEEN coalesce(@since::timestamptz, '-infinity') AND coalesce(@until::timestamptz, 'infinity')`
	args := pgx.NamedArgs{"bank": r.Bank, "kind": string(r.Kind), "cause": string(r.Cause), "since": orNull(r.Since), "until": orNull(r.Until)}
	if !r.DryRun {
		return w.reopen(ctx, selected, args, 0)
	}
	counts := map[policy.Kind]int{}
	var kind string
	var n int
	rows, _ := w.store.pool.Query(ctx, `SELECT kind, count(*) FROM tasks WHERE `+selected+` GROUP BY kind`, args) // ForEachRow reports the error
	_, err := pgx.ForEachRow(rows, []any{&kind, &n}, func() error {
		counts[policy.Kind(kind)] = n
		return nil
	})
	return counts, nil, err
}

// autoReplay reopens the chunks whose automatic replay is due by the given time.
func (w *Writer) autoReplay(ctx context.Context, due time.Time) ([]Request, error) {
	_, requests, err := w.reopen(ctx, `replay_at <= @due`, pgx.NamedArgs{"due": due}, 1)
	return requests, err
}

// reopen puts back the tasks that meet the condition, adding to their count of automatic replays.
func (w *Writer) reopen(ctx context.Context, condition string, args pgx.NamedArgs, replays int) (map[policy.Kind]int, []Request, error) {
	counts := map[policy.Kind]int{}
	requests, err := w.eachBank(ctx, func(t *tx, banks []string) error {
		var chunks []int64
		reopened := map[Request]bool{}
		args["banks"], args["replays"] = banks, replays
		t.each(func(rows pgx.Rows) error {
			var id int64
			var request Request
			if err := rows.Scan(&id, (*string)(&request.Kind), &request.Bank); err != nil {
				return err
			}
			if request.Kind == policy.Extract {
				chunks = append(chunks, id)
			}
			counts[request.Kind]++
			reopened[request] = true
			return nil
		}, `UPDATE tasks SET gave_up_at = NULL, replay_at = NULL, not_before = now(), attempts = 0, strikes = 0,
				max_batch = 0, max_related = -1, replays = replays + @replays
			WHERE bank = ANY(@banks) AND `+condition+` RETURNING id, kind, bank`, args)
		if err := t.flush(ctx); err != nil {
			return err
		}
		t.restate(chunks)
		for request := range reopened {
			if t.ops[request] == nil {
				t.create(request)
			}
			t.wake(request)
		}
		return nil
	}, `SELECT DISTINCT bank FROM tasks WHERE `+condition, args)
	return counts, requests, err
}

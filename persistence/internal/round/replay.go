package round

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/retaind/retaind/persistence/internal/kinds"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/policy"
)

// A Selection picks tasks that were given up. persistence.Replay explains its fields.
type Selection struct {
	Tenant       string
	Bank         string
	Kind         policy.Kind
	Cause        policy.Class
	Event        string
	Since, Until time.Time
	DryRun       bool
}

// Replay reopens the selected tasks, each with all its attempts, and counts them by kind.
func (r *Runner) Replay(ctx context.Context, s Selection) (map[policy.Kind]int, []queue.Request, error) {
	selected := `gave_up_at IS NOT NULL AND @tenant IN ('', tenant_of(bank)) AND @bank IN ('', bank)
		AND @kind IN ('', kind) AND @cause IN ('', cause)
		AND gave_up_at BETWEEN coalesce(@since::timestamptz, '-infinity') AND coalesce(@until::timestamptz, 'infinity')`
	args := pgx.NamedArgs{"tenant": s.Tenant, "bank": s.Bank, "kind": s.Kind, "cause": s.Cause, "since": pg.NullIfZero(s.Since), "until": pg.NullIfZero(s.Until)}
	if s.Event != "" {
		selected += ` AND id IN (SELECT c.id FROM events e JOIN chunks c ON c.event = e.id WHERE e.bank = @bank AND e.key = @event)`
		args["event"] = s.Event
	}
	if !s.DryRun {
		released, err := r.release(ctx, selected, args)
		if err != nil {
			return nil, nil, err
		}
		counts, requests, err := r.reopen(ctx, selected, args, 0)
		if released > 0 {
			counts[policy.Withheld] = released
		}
		return counts, requests, err
	}
	type row struct {
		Kind  policy.Kind
		Count int
	}
	counts := map[policy.Kind]int{}
	rows, _ := r.db.Pool.Query(ctx, `SELECT kind, count(*) FROM failures WHERE `+selected+` GROUP BY kind`, args) // Scan reports the error
	return counts, nil, pg.Scan(rows, func(r row) { counts[r.Kind] = r.Count })
}

// AutoReplay reopens the tasks whose automatic replay is due by the given time.
func (r *Runner) AutoReplay(ctx context.Context, due time.Time) ([]queue.Request, error) {
	_, requests, err := r.reopen(ctx, `replay_at <= @due`, pgx.NamedArgs{"due": due}, 1)
	return requests, err
}

// reopen puts back the tasks that meet the condition, adding to their count of automatic replays.
func (r *Runner) reopen(ctx context.Context, condition string, args pgx.NamedArgs, replays int) (map[policy.Kind]int, []queue.Request, error) {
	type row struct {
		ID int64
		queue.Request
	}
	counts := map[policy.Kind]int{}
	requests, err := r.db.EachBank(ctx, func(t *queue.Tx, banks []string) error {
		ids, reopened := map[policy.Kind][]int64{}, map[queue.Request]bool{}
		args["banks"], args["replays"] = banks, replays
		pg.Each(t.Tx, func(task row) { ids[task.Kind], reopened[task.Request] = append(ids[task.Kind], task.ID), true },
			`UPDATE tasks SET gave_up_at = NULL, replay_at = NULL, not_before = now(), attempts = 0, strikes = 0, throttles = 0,
				max_batch = 0, max_related = -1, replays = replays + @replays
			WHERE bank = ANY(@banks) AND `+condition+` RETURNING id, kind, bank`, args)
		if err := t.Flush(ctx); err != nil {
			return err
		}
		for kind, ids := range ids {
			counts[kind] += len(ids)
			if tell := kinds.Of(kind).Reopened; tell != nil {
				tell(t, ids)
			}
		}
		for request := range reopened {
			if t.Operations[request] == nil {
				t.Create(request)
			}
			t.Wake(request)
		}
		return nil
	}, `SELECT DISTINCT bank FROM tasks WHERE `+condition, args)
	return counts, requests, err
}

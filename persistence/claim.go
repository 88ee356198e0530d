package persistence

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/policy"
)

// ErrFenced reports that another round has taken over the operation.
var ErrFenced = errors.New("another round has taken over the operation")

// MaxRelated is the most observations that one call is shown.
const MaxRelated = 48

// A Round is one bounded turn at an operation, under a lease.
type Round struct {
	Request
	// Fleet is as last seen, by Claim or Admit.
	Fleet policy.Fleet
	// Tasks are due, and in the order in which to try them.
	Tasks []*Task
	// Observations are a consolidating or refreshing bank's newest. If there are
	// no more than [MaxRelated], they are all that it has.
	Observations []memory.Observation

	// Calls is for the caller to fill before Commit, each with its result.
	Calls []*Call

	fence      int64
	spent      []*Task // were at their cap when loaded
	overBudget bool
}

type claim struct {
	Request
	message string
	tasks   int

	reply policy.Reply
	round *Round
}

// Claim decides about the delivery of a request. If the reply is [policy.Run]
// it has taken the lease, and returns a round with up to the given number of tasks.
func (w *Writer) Claim(ctx context.Context, request Request, message string, tasks int) (policy.Reply, *Round, error) {
	c := &claim{Request: request, message: message, tasks: tasks}
	if err := w.claims.do(ctx, c); err != nil {
		return policy.Reply{}, nil, err
	}
	return c.reply, c.round, nil
}

func (w *Writer) claim(ctx context.Context, p pace, claims []*claim) error {
	banks := make([]string, len(claims))
	for i, c := range claims {
		banks[i] = c.Bank
	}
	_, err := w.change(ctx, p, banks, func(t *tx) error {
		var fleet policy.Fleet
		t.readFleet(&fleet, "")
		t.reserveIDs(len(claims))
		if err := t.flush(ctx); err != nil {
			return err
		}
		if err := t.restoreOperations(ctx, claims); err != nil {
			return err
		}

		running := map[policy.Kind][]*claim{}
		for _, c := range claims {
			c.reply, c.round = policy.Reply{Verb: policy.Done}, nil
			op := t.ops[c.Request]
			if op == nil {
				continue
			}
			if c.reply = w.rules.Policy.Claim(&op.Operation, c.message, t.nextID(), t.now); c.reply.Verb == policy.Run {
				c.round = &Round{Request: c.Request, Fleet: fleet, fence: op.Fence}
				running[c.Kind] = append(running[c.Kind], c)
			}
		}
		for kind, claims := range running {
			t.loadTasks(kind, claims)
		}
		return nil
	})
	return err
}

// restoreOperations makes a request mend an operation that was deleted by hand
// while it still owed tasks.
func (t *tx) restoreOperations(ctx context.Context, claims []*claim) error {
	var missing []Request
	for _, c := range claims {
		if t.ops[c.Request] == nil {
			missing = append(missing, c.Request)
		}
	}
	t.nextDue(missing, func(request Request, _ time.Time) { t.create(request) })
	return t.flush(ctx)
}

// nextDue reports, for each operation that owes any task, when the first falls due.
func (t *tx) nextDue(requests []Request, found func(Request, time.Time)) {
	if len(requests) == 0 {
		return
	}
	t.each(func(rows pgx.Rows) error {
		var i int
		var due time.Time
		if err := rows.Scan(&i, &due); err != nil {
			return err
		}
		found(requests[i-1], due)
		return nil
	}, `SELECT r.i, t.not_before FROM unnest($1::text[], $2::text[]) WITH ORDINALITY r (kind, bank, i),
		LATERAL (SELECT not_before FROM tasks WHERE bank = r.bank AND kind = r.kind AND gave_up_at IS NULL
			ORDER BY not_before LIMIT 1) t`, columns(requests)...)
}

// A subject says how to load, beside task t, what the task is about.
type subject struct {
	query string
	scan  func(*Task) (into []any, then func())
}

var subjects = map[policy.Kind]subject{
	policy.Extract: {
		`SELECT c.text, e.* FROM chunks c, LATERAL (SELECT role, name, context, time, utc_offset, tags, document <> '',
			coalesce(traceparent, '') FROM events WHERE id = c.event LIMIT 1) e WHERE c.id = t.id`,
		func(t *Task) ([]any, func()) {
			c, offset := &t.Chunk, new(int)
			return []any{&c.Text, &c.Role, &c.Name, &c.Context, &c.Time, offset, &t.tags, &t.inDocument, &t.Trace},
				func() { c.ID, c.Time = t.ID, c.Time.In(time.FixedZone("", *offset)) }
		},
	},
	policy.Consolidate: {
		`SELECT text, speaker, time, stated_at, tags, coalesce(traceparent, '') FROM facts WHERE id = t.id`,
		func(t *Task) ([]any, func()) {
			f := &t.Fact
			return []any{&f.Text, &f.Speaker, &f.Time, &f.StatedAt, &t.tags, &t.Trace},
				func() { f.ID, f.Time, f.StatedAt = t.ID, f.Time.UTC(), f.StatedAt.UTC() }
		},
	},
	policy.Refresh: {
		`SELECT question, name, evidence_hash FROM mental_models WHERE id = t.id`,
		func(t *Task) ([]any, func()) { return []any{&t.Text, &t.name, &t.evidence}, func() {} },
	},
	policy.Embed: {
		`SELECT text, true FROM facts WHERE id = t.id UNION ALL SELECT text, false FROM observations WHERE id = t.id`,
		func(t *Task) ([]any, func()) { return []any{&t.Text, &t.isFact}, func() {} },
	},
	policy.Webhook: {
		`SELECT t.payload::text`,
		func(t *Task) ([]any, func()) { return []any{&t.Text}, func() {} },
	},
}

// loadTasks fills the rounds of claims, which are all of one kind.
func (t *tx) loadTasks(kind policy.Kind, claims []*claim) {
	banks, limits := make([]string, len(claims)), make([]int, len(claims))
	for i, c := range claims {
		banks[i], limits[i] = c.Bank, c.tasks
	}
	t.each(func(rows pgx.Rows) error {
		var i int
		task := new(Task)
		into, then := subjects[kind].scan(task)
		if err := rows.Scan(append([]any{
			&i, &task.ID, &task.revision, &task.NotBefore, &task.Attempts, &task.Strikes, &task.Replays,
			&task.MaxBatch, &task.MaxRelated, (*string)(&task.Cause), &task.Error, (*orZero)(&task.DoubtedAt),
		}, into...)...); err != nil {
			return err
		}
		then()
		round := claims[i-1].round
		var decided bool
		switch task.Task, decided = t.rules.Policy.Review(kind, task.Task, round.Fleet); {
		case task.GaveUp:
			round.spent = append(round.spent, task)
		case decided:
			round.Tasks = append(round.Tasks, task)
		}
		return nil
	}, `SELECT r.i, t.id, t.revision, t.not_before, t.attempts, t.strikes, t.replays, t.max_batch, t.max_related,
			t.cause, t.error, t.doubted_at, s.*
		FROM unnest($1::text[], $2::int[]) WITH ORDINALITY r (bank, n, i),
		LATERAL (SELECT * FROM tasks WHERE bank = r.bank AND kind = $3 AND gave_up_at IS NULL AND not_before <= $4
			ORDER BY not_before, id LIMIT r.n) t,
		LATERAL (`+subjects[kind].query+` LIMIT 1) s`, banks, limits, string(kind), t.now)

	if kind != policy.Consolidate && kind != policy.Refresh {
		return
	}
	t.each(func(rows pgx.Rows) error {
		var i int
		var o memory.Observation
		if err := rows.Scan(&i, &o.ID, &o.Text, &o.Time, &o.StatedAt); err != nil {
			return err
		}
		o.Time, o.StatedAt = o.Time.UTC(), o.StatedAt.UTC()
		claims[i-1].round.Observations = append(claims[i-1].round.Observations, o)
		return nil
	}, `SELECT r.i, o.* FROM unnest($1::text[]) WITH ORDINALITY r (bank, i),
		LATERAL (SELECT id, text, time, stated_at FROM observations WHERE bank = r.bank AND superseded_by IS NULL
			ORDER BY id DESC LIMIT $2) o`, banks, MaxRelated+1)
}

// Renew extends the round's lease, or returns [ErrFenced].
func (w *Writer) Renew(ctx context.Context, r *Round) error {
	tag, err := w.store.pool.Exec(ctx, `UPDATE operations
		SET lease_until = clock_timestamp() + $4::interval, sweep_at = sweep_at + (clock_timestamp() + $4::interval - lease_until)
		WHERE bank = $1 AND kind = $2 AND fence = $3`, r.Bank, string(r.Kind), r.fence, w.rules.Policy.Lease)
	if err == nil && tag.RowsAffected() == 0 {
		return ErrFenced
	}
	return err
}

package round

import (
	"time"

	"github.com/retaind/retaind/persistence/internal/kinds"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/policy"
)

// These pick the tasks of the round u. A bank that is over its allowance loads only what
// may have a call now, and its new work first. Its failing work goes newest first, so that
// an event which has joined that does not wait behind all of a large message.
const (
	dueTasks  = `SELECT * FROM tasks WHERE bank = u.bank AND kind = $1 AND gave_up_at IS NULL AND not_before <= $2`
	pickTasks = dueTasks + ` ORDER BY not_before, id LIMIT u.tasks`
	pickHeld  = dueTasks + ` AND coalesce(CASE WHEN created_at <= u.through THEN u.retry_at ELSE u.new_at END <= $2, true)
		ORDER BY created_at <= u.through IS TRUE, CASE WHEN created_at <= u.through THEN created_at END DESC, not_before, id LIMIT u.tasks`
)

// loadTasks fills the rounds of claims, which are all of one kind.
func loadTasks(t *queue.Tx, kind policy.Kind, claims []*claim) {
	var copies kinds.Copies
	byPick := map[string][]*claim{}
	for _, c := range claims {
		pick := pickTasks
		if c.round.held {
			pick = pickHeld
		}
		byPick[pick] = append(byPick[pick], c)
	}
	for pick, claims := range byPick {
		type want struct {
			Bank                    string
			Tasks                   int
			Through, RetryAt, NewAt time.Time
		}
		wants := make([]want, len(claims))
		for i, c := range claims {
			waste := c.round.waste
			wants[i] = want{Bank: c.Bank, Tasks: c.tasks, Through: waste.Through, RetryAt: waste.RetryAt, NewAt: waste.NewAt}
		}
		sql, args := pg.Rows(wants, `SELECT u.ordinality, t.id, t.revision, t.created_at, t.not_before, t.attempts, t.strikes, t.throttles,
				t.replays, t.max_batch, t.max_related, t.cause, t.error, t.doubted_at, t.vector, s.*,
				coalesce(p.breaker, '') AS breaker, p.probe_passed_at, p.probe_failed_at, p.in_use_until
			FROM {rows}, LATERAL (`+pick+`) t CROSS JOIN LATERAL (`+kinds.Of(kind).Subject+` LIMIT 1) s
			LEFT JOIN LATERAL (SELECT * FROM providers WHERE id = t.awaits_provider LIMIT 1) p ON true`, string(kind), t.Now)
		pg.Each(t.Tx, func(r taskRow) {
			r.Kind = kind
			copies.Load(t.Rules, &r.Subject)
			claims[r.Ordinality-1].round.take(t, &r)
		}, sql, args...)
	}
}

type taskRow struct {
	Ordinality int
	kinds.Task
	// These are of the provider whose probe the task awaits, if any.
	Breaker                                  policy.Breaker
	ProbePassedAt, ProbeFailedAt, InUseUntil time.Time
}

// take adds a task to the round, unless it has to wait.
func (r *Round) take(t *queue.Tx, row *taskRow) {
	task, p := &row.Task, t.Rules.Policy
	if isNew := func(task *kinds.Task) bool { return task.CreatedAt.After(r.waste.Through) }; r.held && len(r.Tasks) > 0 && isNew(task) != isNew(r.Tasks[0]) {
		return // failing work must not spoil the call of new work
	}
	provider := policy.Fleet{Breaker: row.Breaker, ProbePassedAt: row.ProbePassedAt, ProbeFailedAt: row.ProbeFailedAt}
	state, decided := p.Review(task.Kind, p.ForgiveCrash(task.Kind, task.RetryState), provider)
	if !decided && row.InUseUntil.Before(t.Now) {
		provider.ProbeFailedAt = t.Now // no worker is left to probe it, so it takes the blame
		state, decided = p.Review(task.Kind, state, provider)
	}
	switch task.RetryState = state; {
	case task.GaveUp:
		r.spent = append(r.spent, task)
	case decided:
		r.Tasks = append(r.Tasks, task)
	default:
		r.awaitsProbe = true
	}
}

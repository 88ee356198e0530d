package round

import (
	"context"
	"errors"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/kinds"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/policy"
)

// ErrFenced reports that another round has taken over the operation.
var ErrFenced = errors.New("another round has taken over the operation")

// MaxRelated is the most observations that one call is shown.
const MaxRelated = 48

// A Round is one turn at an operation. persistence.Round explains its fields.
type Round struct {
	queue.Request
	Fleet         policy.Fleet
	Tasks         []*kinds.Task
	Observations  []memory.Observation
	Instructions  string
	Conversations kinds.Conversations

	fence      int64
	spent      []*kinds.Task // had no attempts left when they were loaded
	overBudget bool
	// refusal is the last admission, and mayCrowd is set if that could be [policy.Crowded].
	refusal  policy.Admission
	mayCrowd bool
	// waste is as it was at the claim, and held is set if that was over the allowance.
	waste policy.Waste
	held  bool
	// awaitsProbe is set if a task was left out because it does.
	awaitsProbe bool
}

// operation returns the round's operation, or nil if the round has been fenced off.
func (r *Round) operation(t *queue.Tx) *queue.Operation {
	if op := t.Operations[r.Request]; op != nil && op.Fence == r.fence {
		return op
	}
	return nil
}

// A Runner runs the transactions of rounds. It is safe for concurrent use.
type Runner struct {
	db         *queue.DB
	claims     pg.Group[*claim]
	admissions pg.Group[*admission]
	commits    pg.Group[*commit]
	// lanes commit large rounds, which gain less from sharing one transaction than
	// from running side by side. A bank always uses the same lane, so two lanes
	// wait for each other only at the ledger.
	lanes [3]pg.Group[*commit]
}

// NewRunner returns a runner of rounds on db.
func NewRunner(db *queue.DB) *Runner {
	r := &Runner{db: db}
	r.claims.Run, r.admissions.Run, r.commits.Run = r.claim, r.admit, r.commit
	for i := range r.lanes {
		r.lanes[i].Run = r.commit
	}
	return r
}

// Renew extends the round's lease, or returns [ErrFenced].
func (r *Runner) Renew(ctx context.Context, round *Round) error {
	renewed := 0
	// Shared waits only briefly for the row, which a long change to the bank may have locked.
	err := pg.Run(ctx, r.db.Pool, pg.Shared, max(r.db.Rules.Policy.Lease, time.Second), func(t *pg.Tx) error {
		t.Count(&renewed, `UPDATE operations
			SET lease_until = clock_timestamp() + $4::interval, sweep_at = sweep_at + (clock_timestamp() + $4::interval - lease_until)
			WHERE bank = $1 AND kind = $2 AND fence = $3`, round.Bank, round.Kind, round.fence, r.db.Rules.Policy.Lease)
		return nil
	})
	if err == nil && renewed == 0 {
		return ErrFenced
	}
	return err
}

// promptIDs lists the tasks of calls, and the observations that they are shown.
func promptIDs(calls []*kinds.Call) (tasks, observations []int64) {
	for _, call := range calls {
		for _, task := range call.Tasks {
			tasks = append(tasks, task.ID)
		}
		for _, o := range call.Prompt.Observations {
			observations = append(observations, o.ID)
		}
	}
	return tasks, observations
}

package round

import (
	"context"
	"slices"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/kinds"
	"github.com/retaind/retaind/persistence/internal/ledger"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/policy"
)

type admission struct {
	round    *Round
	made     []*kinds.Call
	calls    []*kinds.Call
	smallest bool

	admitted int
	answer   policy.Admission
	fenced   bool
}

// Admit reserves the tokens of as many calls as the fleet and the budgets allow,
// and records their attempts. persistence.Writer.Admit has the details.
func (r *Runner) Admit(ctx context.Context, round *Round, made, calls []*kinds.Call, smallest bool) (int, policy.Admission, error) {
	a := &admission{round: round, made: made, calls: calls, smallest: smallest}
	if err := r.admissions.Do(ctx, a); err != nil {
		return 0, "", err
	}
	if a.fenced {
		return 0, "", ErrFenced
	}
	round.overBudget, round.refusal = smallest && a.answer == policy.BankSpent, a.answer
	return a.admitted, a.answer, nil
}

func (r *Runner) admit(ctx context.Context, mode pg.Mode, admissions []*admission) error {
	demand := ledger.Demand{Mode: mode, LockBanks: true}
	for _, a := range admissions {
		demand.Banks, demand.Made = append(demand.Banks, a.round.Bank), append(demand.Made, settlements(a.made)...)
		for _, call := range a.calls {
			demand.Tokens += call.Most.Total()
		}
	}
	return ledger.Admit(ctx, r.db, demand, func(t *queue.Tx, budget *ledger.Budget) error {
		var attempts []queue.TaskState
		for _, a := range admissions {
			op := a.round.operation(t)
			if a.admitted, a.fenced = 0, op == nil; a.fenced {
				continue
			}
			if lease := t.Rules.Policy.Lease; op.LeaseUntil.Sub(t.Now) < lease/2 {
				op.LeaseUntil = t.Now.Add(lease) // a reservation lasts only as long as the lease
			}
			if op.Erased {
				if err := a.dropErased(ctx, t); err != nil {
					return err
				}
			}
			a.reserve(budget)
			for _, call := range a.calls[:a.admitted] {
				for _, task := range call.Tasks {
					if state, counts := t.Rules.Policy.Begin(task.Kind, task.RetryState); counts {
						attempts = append(attempts, queue.TaskState{TaskKey: task.TaskKey, RetryState: state})
					}
				}
			}
		}
		t.SaveTasks(attempts)
		return nil
	})
}

// settlements say how those of the calls went that were admitted.
func settlements(calls []*kinds.Call) (all []ledger.Settlement) {
	for _, call := range calls {
		if call.Reservation != nil {
			all = append(all, ledger.Settlement{Reservation: call.Reservation, Result: call.Failure.Class, Used: call.Answer.Usage})
		}
	}
	return all
}

func (a *admission) reserve(budget *ledger.Budget) {
	a.answer = policy.Held
	for _, call := range a.calls {
		call.Reservation = nil
	}
	for i, call := range a.calls {
		if !budget.Fleet.Ready() || a.round.held && i > 0 {
			break
		}
		var answer policy.Admission
		call.Reservation, answer = budget.Reserve(a.round.Bank, string(a.round.Kind), a.round.fence, call.Most, a.smallest && i == 0)
		if i == 0 {
			a.answer = answer
		}
		if answer != policy.Admitted {
			break
		}
		a.admitted++
	}
	limits := a.round.Fleet.Limits // as the claim narrowed them
	a.round.Fleet, a.round.Fleet.Limits = budget.Fleet, limits
}

// dropErased takes out of the calls what has been erased since it was loaded, so
// that it is not sent to the model. It keeps the calls before the first that is
// left with nothing to ask.
func (a *admission) dropErased(ctx context.Context, t *queue.Tx) error {
	var left []int64
	tasks, observations := promptIDs(a.calls)
	pg.Collect(t.Tx, &left, `SELECT id FROM tasks WHERE id = ANY($1) AND kind = $2 UNION ALL SELECT id FROM observations WHERE id = ANY($3)`,
		tasks, a.round.Kind, observations)
	if err := t.Flush(ctx); err != nil {
		return err
	}
	for i, call := range a.calls {
		p := &call.Prompt
		kept := keep(call.Tasks, left, func(t *kinds.Task) int64 { return t.ID })
		shown := keep(p.Observations, left, func(o memory.Observation) int64 { return o.ID })
		if len(kept) == 0 || p.Question != "" && len(shown) == 0 {
			a.calls = a.calls[:i]
			break
		}
		call.Tasks, p.Observations, p.Background = kept, shown, nil
		p.Chunks = keep(p.Chunks, left, func(c memory.Chunk) int64 { return c.ID })
		p.Facts = keep(p.Facts, left, func(f memory.Fact) int64 { return f.ID })
	}
	return nil
}

// keep returns a copy of the items whose ids are among those given.
func keep[T any](items []T, ids []int64, id func(T) int64) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !slices.Contains(ids, id(item)) })
}

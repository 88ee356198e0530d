package persistence

import (
	"context"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/policy"
)

// A Call is one try at some of a round's tasks.
type Call struct {
	Tasks  []*Task
	Prompt memory.Prompt
	// Most is what Admit reserves for it.
	Most memory.Usage

	// Failure is how it went, which is of class [policy.OK] if it went well.
	Failure policy.Failure
	// Answer has passed [memory.Prompt.Check]. Its usage counts even on failure.
	Answer memory.Answer
	// Vectors are the result of embedding, one for each task.
	Vectors [][]float32

	reservation *reservation // nil unless admitted
}

type admission struct {
	round    *Round
	calls    []*Call
	smallest bool

	admitted int
	answer   policy.Admission
	fenced   bool
}

// Admit asks to make the calls. For as many as the fleet and the budgets allow,
// counting from the first, it reserves the tokens and records the attempt; they
// must then be committed. If that is none, the admission says why. The first
// call being the smallest that the round can make, a spent budget holds the
// bank or the fleet. What has been erased meanwhile is taken out of the calls.
func (w *Writer) Admit(ctx context.Context, r *Round, calls []*Call, smallest bool) (int, policy.Admission, error) {
	a := &admission{round: r, calls: calls, smallest: smallest}
	if err := w.admissions.do(ctx, a); err != nil {
		return 0, "", err
	}
	if a.fenced {
		return 0, "", ErrFenced
	}
	r.overBudget = smallest && a.answer == policy.BankSpent
	return a.admitted, a.answer, nil
}

func (w *Writer) admit(ctx context.Context, p pace, admissions []*admission) error {
	banks := make([]string, len(admissions))
	for i, a := range admissions {
		banks[i] = a.round.Bank
	}
	_, err := w.change(ctx, p, banks, func(t *tx) error {
		b := t.openBudget(banks)
		if err := t.flush(ctx); err != nil {
			return err
		}
		var attempts []taskState
		for _, a := range admissions {
			op := t.held(a.round)
			if a.admitted, a.fenced = 0, op == nil; a.fenced {
				continue
			}
			if lease := t.rules.Policy.Lease; op.LeaseUntil.Sub(t.now) < lease/2 {
				op.LeaseUntil = t.now.Add(lease) // a reservation lasts only as long
			}
			if op.erased {
				var err error
				if a.calls, err = t.dropErased(ctx, a.round.Kind, a.calls); err != nil {
					return err
				}
			}
			a.decide(b)
			for _, call := range a.calls[:a.admitted] {
				for _, task := range call.Tasks {
					if state, counts := t.rules.Policy.Begin(a.round.Kind, task.Task); counts {
						attempts = append(attempts, t.taskState(a.round.Kind, task.ID, state))
					}
				}
			}
		}
		t.saveTasks(attempts)
		b.save(t)
		return nil
	})
	return err
}

func (a *admission) decide(b *budget) {
	a.answer = policy.Held
	for _, call := range a.calls {
		call.reservation = nil
	}
	for i, call := range a.calls {
		if !b.fleet.Ready() {
			break
		}
		var answer policy.Admission
		call.reservation, answer = b.reserve(a.round.Bank, string(a.round.Kind), a.round.fence, call.Most, a.smallest && i == 0)
		if i == 0 {
			a.answer = answer
		}
		if answer != policy.Admitted {
			break
		}
		a.admitted++
	}
	a.round.Fleet = b.fleet
}

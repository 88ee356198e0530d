package consumer

import (
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

func consolidateKind(w *Worker) (*kind, error) {
	return &kind{slots: w.slots, providers: w.consolidators, tasks: exactly(w.config.Batch), round: w.consolidate}, nil
}

// consolidate folds a batch of a bank's new facts into its observations. It is
// one call, since each depends on what the last one changed.
func (w *Worker) consolidate(t *turn) error {
	t.Tasks = w.batch(policy.Consolidate, t.Tasks, w.config.Batch)
	prompt := memory.Prompt{Task: memory.Consolidate, Facts: make([]memory.Fact, len(t.Tasks)), Observations: t.Observations, Instructions: t.Instructions}
	for i, task := range t.Tasks {
		prompt.Facts[i] = task.Fact
	}
	if restate(t, &persistence.Call{Tasks: t.Tasks, Prompt: prompt}) {
		return nil
	}
	vectors, ok := w.queryVectors(t, t.Tasks)
	if !ok {
		return nil
	}
	if err := w.ask(t, func(limit int) ([]*persistence.Call, error) {
		call, err := w.withRelated(t, prompt, min(limit, len(t.Tasks)), vectors)
		if err != nil || restate(t, call) {
			return nil, err
		}
		return []*persistence.Call{call}, nil
	}); err != nil {
		return err
	}
	return w.screen(t)
}

// restate completes a call with no model if its facts only repeat what the bank knows.
func restate(t *turn, call *persistence.Call) (done bool) {
	if call.Answer, done = call.Prompt.Restated(); done {
		call.Failure.Class, t.Calls = policy.OK, append(t.Calls, call)
	}
	return done
}

// withRelated is the call for up to the first n of a round's tasks, whose vectors
// are given, beside the observations related to them. It sheds tasks and
// observations by turns until the rest fit the model's context.
func (w *Worker) withRelated(t *turn, prompt memory.Prompt, n int, vectors [][]float32) (*persistence.Call, error) {
	limit := persistence.MaxRelated
	for _, task := range t.Tasks[:n] {
		if task.MaxRelated >= 0 {
			limit = min(limit, task.MaxRelated)
		}
	}
	for {
		// A small bank is shown whole, which also catches a contradiction that
		// shares no word with what it contradicts.
		prompt.Facts, prompt.Observations = prompt.Facts[:min(n, len(prompt.Facts))], t.Observations
		if limit == 0 {
			prompt.Observations = nil
		} else if len(t.Observations) > limit {
			var err error
			if prompt.Observations, err = w.store.Related(t.ctx, t.Bank, textsOf(t.Tasks[:n]), vectors[:min(n, len(vectors))], limit); err != nil {
				return nil, err
			}
		}
		most, fits := w.size(t, prompt)
		switch shown := len(prompt.Observations); {
		case fits || n == 1 && shown == 0:
			return &persistence.Call{Tasks: t.Tasks[:n], Prompt: prompt, Most: most}, nil
		case n == 1 || shown > 2*n:
			limit = shown / 2
		default:
			n /= 2
		}
	}
}

package consumer

import (
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

func refreshKind(w *Worker) (*kind, error) {
	return &kind{slots: w.slots, providers: w.consolidators, tasks: exactly(1), round: w.refresh}, nil
}

// refresh answers one of a bank's standing questions, unless its evidence is as it was.
func (w *Worker) refresh(t *turn) error {
	task := t.Tasks[0]
	vectors, ok := w.queryVectors(t, t.Tasks[:1])
	if !ok {
		return nil
	}
	if err := w.ask(t, func(int) ([]*persistence.Call, error) {
		call, err := w.withRelated(t, memory.Prompt{Task: memory.Refresh, Question: task.Text}, 1, vectors)
		switch {
		case err != nil:
			return nil, err
		case len(t.Observations) == 0 || task.Answered(call.Prompt.Observations):
			call.Failure.Class = policy.OK
		case task.WouldFailAgain(call.Prompt.Observations):
			call.Failure = policy.Failure{Class: task.Cause, Detail: task.Error}
		case len(call.Prompt.Observations) == 0:
			call.Failure = policy.Failure{Class: policy.TooLarge, Detail: "the question and one observation are larger than the model's context"}
		default:
			return []*persistence.Call{call}, nil
		}
		t.Calls = append(t.Calls, call)
		return nil, nil
	}); err != nil {
		return err
	}
	return w.screen(t)
}

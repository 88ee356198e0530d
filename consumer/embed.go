package consumer

import (
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

func embedKind(w *Worker) (*kind, error) {
	if w.embedder == nil {
		return nil, nil
	}
	return &kind{slots: newSlots(w.config.Slots), providers: []*provider{w.embedder}, tasks: exactly(w.config.Batch), round: w.embed}, nil
}

// embed stores the vectors of a batch of facts and observations. It is an
// operation of its own so that an outage repeats no paid call.
func (w *Worker) embed(t *turn) error {
	return w.ask(t, func(limit int) ([]*persistence.Call, error) {
		tasks := w.batch(policy.Embed, t.Tasks, limit)
		return []*persistence.Call{{Tasks: tasks, Most: embeddingSize(textsOf(tasks))}}, nil
	})
}

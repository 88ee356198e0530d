package consumer

import (
	"sort"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

func extractKind(w *Worker) (*kind, error) {
	return &kind{slots: w.slots, providers: w.extractors, tasks: func() int { return w.config.Batch * (1 + w.slots.spare()) }, round: w.extract}, nil
}

// extract draws facts from a bank's chunks, in several calls at once if there
// is a backlog and slots are free.
func (w *Worker) extract(t *turn) error {
	if found, requests, err := w.writer.ReindexRound(t.ctx, t.Round); found {
		w.request(t.ctx, requests)
		return err // The next round loads the readable text.
	}
	return w.ask(t, func(limit int) ([]*persistence.Call, error) {
		var calls []*persistence.Call
		for tasks := t.Tasks; len(tasks) > 0 && len(calls) <= t.slots.spare(); {
			call, fits := w.extraction(t, w.batch(policy.Extract, tasks, limit))
			tasks = tasks[len(call.Tasks):]
			if _, _, splits := memory.Halve(call.Tasks[0].Chunk.Text); !fits && splits {
				if len(calls) == 0 { // else it will be first in a later round
					call.Failure = policy.Failure{Class: policy.TooLarge, Detail: "a chunk is larger than the model's context or a day's budget"}
					t.Calls = append(t.Calls, call)
				}
				break
			}
			calls = append(calls, call)
		}
		return calls, nil
	})
}

// extraction is the call for as many of the tasks as fit the model's context, or
// for the first alone and with no background if none does.
func (w *Worker) extraction(t *turn, tasks []*persistence.Task) (call *persistence.Call, fits bool) {
	background := policy.BackgroundTurns
	for _, task := range tasks {
		background = min(background, w.policy.Background(task.Task))
	}
	take := func(n int) bool {
		call = &persistence.Call{Tasks: tasks[:n], Prompt: t.Extraction(tasks[:n], background)}
		call.Most, fits = w.size(t, call.Prompt)
		return fits
	}
	if !take(len(tasks)) && !take(max(1, sort.Search(len(tasks), func(n int) bool { return !take(n + 1) }))) {
		background = 0
		take(1)
	}
	return call, fits
}

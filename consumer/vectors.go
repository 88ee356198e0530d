package consumer

import (
	"context"
	"slices"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

// queryTimeout bounds the wait for a vector that a search can do without.
const queryTimeout = 5 * time.Second

// searchVectors embeds the texts of a bank's search, within the budgets. If it can't, as
// in an outage or a pause, it returns none, and the search goes by text. An error is a
// wrong dimension.
func (w *Worker) searchVectors(ctx context.Context, bank string, texts []string) (vectors [][]float32, _ error) {
	if w.embedder == nil || len(texts) == 0 {
		return nil, nil
	}
	select { // indexVectors needs only a sample, so a search never waits for it
	case w.searched <- bank:
	default:
	}
	failure := policy.Failure{Class: policy.OK}
	_, err := w.embedder.account.Load().Spend(ctx, bank, policy.Embed, embeddingSize(texts), queryTimeout, func() (used memory.Usage, _ policy.Failure) {
		vectors, used, failure = w.callEmbedder(ctx, texts, queryTimeout)
		return used, failure
	})
	switch {
	case failure.Class == policy.Integrity:
		return nil, &failure
	case failure.Class != policy.OK:
		w.log.Warn().Err(&failure).Msg("the embedding model does not answer; until it does, search goes by text alone")
	case err != nil:
		w.log.Warn().Err(err).Msg("can't count the embedding of a search in Postgres")
	}
	return vectors, nil
}

// queryVectors returns the vectors of the tasks' texts, embedding only those that an
// earlier try has not. If the dimension is wrong, it fails the round before any call
// to the model.
func (w *Worker) queryVectors(t *turn, tasks []*persistence.Task) ([][]float32, bool) {
	missing := slices.DeleteFunc(slices.Clone(tasks), func(task *persistence.Task) bool { return task.Vector() != nil })
	made, err := w.searchVectors(t.ctx, t.Bank, textsOf(missing))
	if err != nil {
		t.Calls = append(t.Calls, &persistence.Call{Failure: classify(t.ctx, err)})
		return nil, false
	}
	for i, vector := range made {
		missing[i].KeepVector(vector)
	}
	if w.embedder == nil {
		return nil, true
	}
	vectors := make([][]float32, len(tasks))
	for i, task := range tasks {
		vectors[i] = task.Vector()
	}
	return vectors, true
}

package consumer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

// queryTimeout bounds the wait for a vector that a search can do without.
const queryTimeout = 5 * time.Second

// probeTexts are embedded to see whether the embedder works.
var probeTexts = []string{"retaind"}

// embeddingSize is the most that embedding the texts should use.
func embeddingSize(texts []string) (most memory.Usage) {
	for _, text := range texts {
		most.Input += int64(len(text)/2 + 4)
	}
	return most
}

// callEmbedder embeds texts. An embedder that reports no usage is charged the estimate.
func (w *Worker) callEmbedder(ctx context.Context, texts []string, timeout time.Duration) (vectors [][]float32, used memory.Usage, _ policy.Failure) {
	ctx, span := w.traceModel(ctx, w.embedder, string(policy.Embed))
	defer span.End()
	began := time.Now()
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := w.guard(func() (err error) {
		if e, ok := w.embedder.embedder.(interface {
			EmbedUsage(context.Context, []string) ([][]float32, memory.Usage, error)
		}); ok {
			vectors, used, err = e.EmbedUsage(bounded, texts)
		} else if vectors, err = w.embedder.embedder.Embed(bounded, texts); err == nil {
			used = embeddingSize(texts)
		}
		return err
	})
	if err == nil {
		err = w.checkVectors(bounded, vectors, len(texts))
	}
	if err != nil {
		vectors = nil
	}
	failure := classify(ctx, err)
	w.metrics.call(string(policy.Embed), failure.Class, used.Clamp(), time.Since(began))
	traceCall(span, used.Clamp(), failure)
	return vectors, used.Clamp(), failure
}

// checkVectors makes sure that vectors can be compared with the stored ones.
func (w *Worker) checkVectors(ctx context.Context, vectors [][]float32, texts int) error {
	if len(vectors) != texts {
		return &policy.Failure{Class: policy.BadOutput, Detail: fmt.Sprintf("got %d vectors for %d texts", len(vectors), texts)}
	}
	e, want := w.config.Embedding, int(w.dimensions.Load())
	if want == 0 && (e.Dimensions == 0 || e.Dimensions == len(vectors[0])) {
		model, stored, err := w.store.AdoptEmbedder(ctx, e.Model, len(vectors[0]))
		if err != nil {
			return err
		}
		if model != e.Model { // another worker's answered first
			return &policy.Failure{Class: policy.Integrity, Detail: fmt.Sprintf("the stored vectors are from %q%s", model, startOver)}
		}
		want = stored
		w.dimensions.Store(int64(want))
	} else if want == 0 {
		want = e.Dimensions
	}
	for _, vector := range vectors {
		if len(vector) != want {
			return &policy.Failure{Class: policy.Integrity, Detail: fmt.Sprintf(
				"the embedding model gave a vector of %d dimensions, not %d; check RETAIND_EMBED_MODEL and RETAIND_EMBED_DIMENSIONS", len(vector), want)}
		}
	}
	return nil
}

// searchVectors embeds the texts of a bank's search, within the budgets. If it can't, as
// in an outage or a pause, it returns none, and the search goes by text. An error is a
// wrong dimension.
func (w *Worker) searchVectors(ctx context.Context, bank string, texts []string) (vectors [][]float32, _ error) {
	if w.embedder == nil || len(texts) == 0 {
		return nil, nil
	}
	select {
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

package consumer

import (
	"context"
	"fmt"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

// Embedding makes search hybrid. It needs pgvector.
type Embedding struct {
	Embedder memory.Embedder
	// Model names the embedder's vectors, which can't be compared with another's.
	Model string
	// Dimensions is the length that its vectors must have. Default: that of the first.
	Dimensions int
}

// queryTimeout bounds the wait for a vector that a search can do without.
const queryTimeout = 5 * time.Second

const startOver = "; to change models, stop the workers and run `retaind migrate --drop-vectors`"

// joinEmbedder refuses an embedder that doesn't match the stored vectors, and
// adds tasks for the vectors that are missing. An embedder that is only down stops nothing.
func (w *Worker) joinEmbedder(ctx context.Context) error {
	e := w.config.Embedding
	if e.Embedder == nil {
		return nil
	}
	if err := w.store.EnableVectors(ctx); err != nil {
		return err
	}
	model, dimensions, err := w.store.AdoptEmbedder(ctx, e.Model, 0)
	switch {
	case err != nil:
		return err
	case model != e.Model:
		return refuse("the stored vectors are from %q%s", model, startOver)
	case e.Dimensions != 0 && dimensions != 0 && dimensions != e.Dimensions:
		return refuse("the stored vectors have %d dimensions, and RETAIND_EMBED_DIMENSIONS is %d%s", dimensions, e.Dimensions, startOver)
	}
	w.dimensions.Store(int64(dimensions))

	trial, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	if _, err := w.vectors(trial, []string{"retaind"}); policy.Classify(err).Class == policy.Integrity {
		return refusal{err}
	} else if err != nil {
		w.log.Warn().Err(err).Msg("the embedding model does not answer; until it does, search goes by text alone")
	}
	requests, err := w.writer.EmbedMissing(ctx)
	w.request(ctx, requests)
	return err
}

// vectors embeds texts, and checks that the vectors can be compared with the stored ones.
func (w *Worker) vectors(ctx context.Context, texts []string) ([][]float32, error) {
	e := w.config.Embedding
	vectors, err := e.Embedder.Embed(ctx, texts)
	if err != nil {
		return nil, err
	}
	if len(vectors) != len(texts) {
		return nil, &policy.Failure{Class: policy.BadOutput, Detail: fmt.Sprintf("got %d vectors for %d texts", len(vectors), len(texts))}
	}
	want := int(w.dimensions.Load())
	if want == 0 && (e.Dimensions == 0 || e.Dimensions == len(vectors[0])) {
		var model string
		if model, want, err = w.store.AdoptEmbedder(ctx, e.Model, len(vectors[0])); err != nil {
			return nil, err
		}
		if model != e.Model { // another worker's answered first
			return nil, &policy.Failure{Class: policy.Integrity, Detail: fmt.Sprintf("the stored vectors are from %q%s", model, startOver)}
		}
		w.dimensions.Store(int64(want))
	} else if want == 0 {
		want = e.Dimensions
	}
	for _, vector := range vectors {
		if len(vector) != want {
			return nil, &policy.Failure{Class: policy.Integrity, Detail: fmt.Sprintf(
				"the embedding model gave a vector of %d dimensions, not %d; check RETAIND_EMBED_MODEL and RETAIND_EMBED_DIMENSIONS", len(vector), want)}
		}
	}
	return vectors, nil
}

func embedKind(w *Worker) (*kind, error) {
	if !w.config.Rules.Embeddings {
		return nil, nil
	}
	return &kind{slots: newSlots(w.config.Slots), tasks: exactly(w.config.Batch), round: w.embed}, nil
}

// embed stores the vectors of a batch of facts and observations. It is an
// operation of its own so that an outage repeats no paid call.
func (w *Worker) embed(t *turn) error {
	call := &persistence.Call{Tasks: w.batch(policy.Embed, t.Tasks, w.config.Batch)}
	texts := make([]string, len(call.Tasks))
	for i, task := range call.Tasks {
		texts[i] = task.Text
	}
	ctx, cancel := context.WithTimeout(t.ctx, w.config.ModelTimeout)
	defer cancel()
	vectors, err := w.vectors(ctx, texts)
	call.Vectors, call.Failure = vectors, classify(t.ctx, err)
	t.Calls = append(t.Calls, call)
	return nil
}

// searchVectors embeds the texts of a search. With no embedder, or in its
// outage, it returns none, and the search goes by text. An error is a wrong dimension.
func (w *Worker) searchVectors(ctx context.Context, texts []string) ([][]float32, error) {
	if w.config.Embedding.Embedder == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	vectors, err := w.vectors(ctx, texts)
	if err != nil && policy.Classify(err).Class != policy.Integrity {
		w.log.Warn().Err(err).Msg("can't embed a search; going by text alone")
		return nil, nil
	}
	return vectors, err
}

// queryVectors is searchVectors for a round, which it fails, before any paid
// call, if the dimension is wrong.
func (w *Worker) queryVectors(t *turn, texts []string) ([][]float32, bool) {
	vectors, err := w.searchVectors(t.ctx, texts)
	if err != nil {
		t.Calls = append(t.Calls, &persistence.Call{Failure: classify(t.ctx, err)})
	}
	return vectors, err == nil
}

package consumer

import (
	"context"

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

const startOver = "; to change models, stop the workers and run `retaind migrate --drop-vectors`"

// joinEmbedder refuses an embedder that doesn't match the stored vectors, and
// adds tasks for the vectors that are missing. An embedder that is only down stops nothing.
func (w *Worker) joinEmbedder(ctx context.Context) error {
	e := w.config.Embedding
	if e.Embedder == nil {
		_, err := w.writer.ResumeEmbedding(ctx)
		return err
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

	if _, err := w.searchVectors(ctx, "", probeTexts); err != nil {
		return refusal{err}
	}
	requests, err := w.writer.ResumeEmbedding(ctx)
	w.request(ctx, requests)
	return err
}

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

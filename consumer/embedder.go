package consumer

import (
	"context"
	"fmt"
	"time"

	"github.com/retaind/retaind/memory"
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
		_, err := w.writer.ResumeEmbedding(ctx) // records that what this worker stores will lack vectors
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

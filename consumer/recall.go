package consumer

import (
	"context"
	"strings"

	"github.com/retaind/retaind/memory"
)

// Recall searches a bank's memory, by meaning too if there is an embedder.
func (w *Worker) Recall(ctx context.Context, bank string, q memory.Query) ([]memory.Recalled, error) {
	q.Text = w.readable(q.Text)
	results, err := w.store.Recall(ctx, bank, q, w.queryVector(ctx, bank, q.Text))
	// An older worker, or one that masks nothing, may have stored them.
	for i := range results {
		results[i].Text = w.readable(results[i].Text)
	}
	return results, err
}

// Context returns what a bank remembers as a block for a system prompt. It calls no
// model but the embedder, and does without that one if it is down.
func (w *Worker) Context(ctx context.Context, bank string, q memory.ContextQuery) (memory.Context, error) {
	q.Text = w.readable(q.Text)
	return w.store.Context(ctx, bank, q, w.queryVector(ctx, bank, q.Text), !w.config.Rules.KeepSecrets)
}

func (w *Worker) readable(text string) string {
	return memory.Readable(text, !w.config.Rules.KeepSecrets)
}

// queryVector returns nil if the search has to go by words alone.
func (w *Worker) queryVector(ctx context.Context, bank, text string) []float32 {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	vectors, err := w.searchVectors(ctx, bank, []string{text})
	if err != nil {
		w.log.Error().Err(err).Msg("can't embed a search; going by text alone")
	}
	if len(vectors) == 0 {
		return nil
	}
	return vectors[0]
}

package persistence

import (
	"context"

	"github.com/retaind/retaind/persistence/internal/reindex"
)

// Reindex makes searchable a few of the rows that an older worker stored, and
// reports whether it found any.
func (w *Writer) Reindex(ctx context.Context) (found bool, _ []Request, _ error) {
	found, inner, err := reindex.Step(ctx, w.db)
	requests, err := toPublish(inner, err)
	return found, requests, err
}

// ReindexRound is [Writer.Reindex] for the chunks of an extraction's round. If it
// found any, the round holds text that no model may see, and must make no call.
func (w *Writer) ReindexRound(ctx context.Context, r *Round) (found bool, _ []Request, _ error) {
	var chunks []int64
	for _, task := range r.Tasks {
		if task.inner.Unindexed {
			chunks = append(chunks, task.ID)
		}
	}
	if len(chunks) == 0 {
		return false, nil, nil
	}
	requests, err := toPublish(reindex.Chunks(ctx, w.db, chunks))
	return true, requests, err
}

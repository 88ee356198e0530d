package persistence

import (
	"context"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/kinds"
	"github.com/retaind/retaind/persistence/internal/search"
)

// Recall returns the memories that best answer q, best first.
// If vector is that of q.Text, meaning counts as well as words;
// if it is nil, pgvector is not needed. An unknown bank has no results.
func (s *Store) Recall(ctx context.Context, bank string, q memory.Query, vector []float32) ([]memory.Recalled, error) {
	return search.Recall(ctx, s.pool, bank, q, vector)
}

// Context returns what a bank remembers as a block for a system prompt. vector is
// as for [Store.Recall]. With mask, credentials that were stored unmasked are masked now.
func (s *Store) Context(ctx context.Context, bank string, q memory.ContextQuery, vector []float32, mask bool) (memory.Context, error) {
	return search.Context(ctx, s.pool, bank, q, vector, mask)
}

// Related returns up to limit of a bank's current observations: each text's
// best match, then each one's second best, and so on, and then the newest. An
// observation that makes the same statement as a text is that text's best.
//
// vectors is nil, or holds each text's vector, which may be nil.
func (s *Store) Related(ctx context.Context, bank string, texts []string, vectors [][]float32, limit int) ([]memory.Observation, error) {
	related, err := search.Related(ctx, s.pool, bank, texts, vectors, limit)
	if err != nil {
		return nil, err
	}
	return kinds.Show(ctx, s.pool, related)
}

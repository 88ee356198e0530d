package persistence

import (
	"context"

	"github.com/retaind/retaind/persistence/internal/kinds"
	"github.com/retaind/retaind/persistence/internal/schema"
)

// EnableVectors makes sure that the database has pgvector.
func (s *Store) EnableVectors(ctx context.Context) error { return schema.EnableVectors(ctx, s.pool) }

// AdoptEmbedder records the model and the dimensions of the stored vectors unless
// they have some, and returns those that they have. Dimensions of 0 are unknown.
func (s *Store) AdoptEmbedder(ctx context.Context, model string, dimensions int) (string, int, error) {
	return schema.AdoptEmbedder(ctx, s.pool, model, dimensions)
}

// DropVectors deletes every vector, and every task of making one, so that another
// model or none can take over. No worker may be running.
func (s *Store) DropVectors(ctx context.Context) error { return kinds.DropVectors(ctx, s.pool) }

// EmbedMissing adds a task for each fact and current observation that has no
// vector. Those that failed start afresh, since the embedder may have been fixed.
func (w *Writer) EmbedMissing(ctx context.Context) ([]Request, error) {
	return toPublish(kinds.EmbedMissing(ctx, w.db))
}

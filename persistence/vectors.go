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
func (s *Store) DropVectors(ctx context.Context) error {
	if err := schema.DropVectorIndexes(ctx, s.pool); err != nil {
		return err
	}
	return kinds.DropVectors(ctx, s.pool)
}

// IndexVectors gives a large bank the indexes that spare a search its scan of all the bank's
// vectors, and returns how many it has built. That can take minutes, during which the bank stays
// in use. It builds none for a small bank, or while another caller is building.
func (s *Store) IndexVectors(ctx context.Context, bank string) (int, error) {
	return schema.IndexVectors(ctx, s.pool, bank)
}

// EmbedMissing adds a task for each fact and current observation that has no
// vector. Those that failed start afresh, since the embedder may have been fixed.
func (w *Writer) EmbedMissing(ctx context.Context) ([]Request, error) {
	return toPublish(kinds.EmbedMissing(ctx, w.db))
}

// ResumeEmbedding is what a worker calls at start. A writer without [Rules.Embeddings] only
// notes in the database that what it stores will lack vectors. One with them does as
// [Writer.EmbedMissing] does. It reads every fact only the first time, and after such a note.
func (w *Writer) ResumeEmbedding(ctx context.Context) ([]Request, error) {
	if !w.db.Rules.Embeddings {
		return nil, w.noteUnembedded(ctx)
	}
	return toPublish(kinds.ResumeEmbedding(ctx, w.db))
}

// noteUnembedded leaves a note that lasts two leases, and each [Writer.Sweep] renews it.
func (w *Writer) noteUnembedded(ctx context.Context) error {
	if w.db.Rules.Embeddings {
		return nil
	}
	return kinds.NoteUnembedded(ctx, w.db, 2*w.db.Rules.Policy.Lease)
}

package persistence

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/retaind/retaind/policy"
)

// EnableVectors makes sure that the database has pgvector.
func (s *Store) EnableVectors(ctx context.Context) error {
	// Under the lock, workers that start together don't race to create it.
	_, err := s.pool.Exec(ctx, `DO $$ BEGIN
		PERFORM FROM installation FOR UPDATE;
		CREATE EXTENSION IF NOT EXISTS vector;
	END $$`)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.SeverityUnlocalized == "ERROR" {
		return fmt.Errorf("%w: embeddings need the pgvector extension: install it on the Postgres server, "+
			"and run CREATE EXTENSION vector as a superuser: %s", errUnusable, refusal.Message)
	}
	return err
}

// AdoptEmbedder records the model and the dimensions of the stored vectors unless
// they have some, and returns those that they have. Dimensions of 0 are unknown.
func (s *Store) AdoptEmbedder(ctx context.Context, model string, dimensions int) (string, int, error) {
	err := s.pool.QueryRow(ctx, `UPDATE installation
		SET embed_model = CASE WHEN embed_dimensions IS NULL THEN $1 ELSE embed_model END,
			embed_dimensions = coalesce(embed_dimensions, nullif($2, 0))
		RETURNING embed_model, coalesce(embed_dimensions, 0)`, model, dimensions).Scan(&model, &dimensions)
	return model, dimensions, err
}

// DropVectors deletes every vector, and owes none, so that another model or none
// can take over. No worker may be running.
func (s *Store) DropVectors(ctx context.Context) error {
	_, err := s.pool.Exec(ctx, `TRUNCATE embeddings;
		DELETE FROM tasks WHERE kind = 'embed'; DELETE FROM operations WHERE kind = 'embed';
		UPDATE installation SET embed_model = NULL, embed_dimensions = NULL`)
	return err
}

// OweVectors owes a vector for each fact and current observation that has none.
// Those that failed start afresh, since the embedder may have been mended.
func (w *Writer) OweVectors(ctx context.Context) ([]Request, error) {
	const lacking = `(SELECT id, bank FROM facts UNION ALL SELECT id, bank FROM observations WHERE superseded_by IS NULL) s
		WHERE NOT EXISTS (SELECT FROM embeddings WHERE id = s.id)`
	return w.eachBank(ctx, func(t *tx, banks []string) error {
		t.exec(`INSERT INTO tasks AS t (id, kind, bank) SELECT id, 'embed', bank FROM `+lacking+` AND bank = ANY($1)
			ON CONFLICT (id, kind) DO UPDATE SET gave_up_at = NULL, attempts = 0 WHERE t.attempts > 0`, banks)
		for _, bank := range banks {
			t.owe(policy.Embed, bank)
		}
		return nil
	}, `SELECT DISTINCT bank FROM `+lacking)
}

func (s *saving) saveVectors(bank string, call *Call) {
	for i, task := range call.Tasks {
		if s.exists(policy.Embed, task.ID) {
			s.exec(`INSERT INTO embeddings (id, bank, fact, vector) VALUES ($1, $2, $3, $4)
				ON CONFLICT (id) DO UPDATE SET vector = $4`, task.ID, bank, task.isFact, call.Vectors[i])
		}
	}
}

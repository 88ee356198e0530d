package schema

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// EnableVectors makes sure that the database has pgvector.
func EnableVectors(ctx context.Context, pool *pgxpool.Pool) error {
	// Under the lock, workers that start together don't race to create it.
	_, err := pool.Exec(ctx, `DO $$ BEGIN
		PERFORM FROM installation FOR UPDATE;
		CREATE EXTENSION IF NOT EXISTS vector;
	END $$`)
	const readOnly = "25006" // a failover will end that
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.SeverityUnlocalized == "ERROR" && refusal.Code != readOnly {
		return fmt.Errorf("%w: embeddings need the pgvector extension: install it on the Postgres server, "+
			"and run CREATE EXTENSION vector as a superuser: %s", ErrUnusable, refusal.Message)
	}
	return err
}

// AdoptEmbedder records the model and the dimensions of the stored vectors unless
// they have some, and returns those that they have.
func AdoptEmbedder(ctx context.Context, pool *pgxpool.Pool, model string, dimensions int) (string, int, error) {
	err := pool.QueryRow(ctx, `UPDATE installation
		SET embed_model = CASE WHEN embed_dimensions IS NULL THEN $1 ELSE embed_model END,
			embed_dimensions = coalesce(embed_dimensions, nullif($2, 0))
		RETURNING embed_model, coalesce(embed_dimensions, 0)`, model, dimensions).Scan(&model, &dimensions)
	return model, dimensions, err
}

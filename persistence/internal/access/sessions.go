package access

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// StartSession stores a session. It also deletes those that have expired, so the table
// needs no other upkeep.
func StartSession(ctx context.Context, pool *pgxpool.Pool, id []byte, key string, length time.Duration) error {
	_, err := pool.Exec(ctx, `
		WITH expired AS (DELETE FROM sessions WHERE id IN (SELECT id FROM sessions WHERE expires_at <= now() FOR UPDATE SKIP LOCKED))
		INSERT INTO sessions (id, key_id, expires_at) VALUES ($1, $2, now() + $3::interval)`, id, key, length)
	return err
}

// FindSession returns the key of a session, and whether that session is live.
func FindSession(ctx context.Context, pool *pgxpool.Pool, id []byte) (key string, live bool, err error) {
	err = pool.QueryRow(ctx, `SELECT key_id FROM sessions WHERE id = $1 AND expires_at > now()`, id).Scan(&key)
	if errors.Is(err, pgx.ErrNoRows) {
		return "", false, nil
	}
	return key, err == nil, err
}

// EndSession deletes a session, if it exists.
func EndSession(ctx context.Context, pool *pgxpool.Pool, id []byte) error {
	_, err := pool.Exec(ctx, `DELETE FROM sessions WHERE id = $1`, id)
	return err
}

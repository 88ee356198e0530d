package access

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/retaind/retaind/persistence/internal/journal"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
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
func EndSession(ctx context.Context, db *queue.DB, id []byte) error {
	_, err := db.Change(ctx, pg.Bulk, nil, func(t *queue.Tx) error {
		var ended int
		t.Count(&ended, `DELETE FROM sessions WHERE id = $1`, id)
		err := t.Flush(ctx)
		if ended > 0 { // anyone may ask, and must not be able to fill the journal
			t.Keep(journal.Entry{EndedSession: id})
		}
		return err
	})
	return err
}

package persistence

import (
	"context"
	"time"

	"github.com/retaind/retaind/persistence/internal/access"
)

// StartSession records a sign-in to the dashboard. The id must be a digest, and not the
// secret that the browser holds. The key is the id of the key that signed in, or empty
// for the fleet's token.
func (s *Store) StartSession(ctx context.Context, id []byte, key string, length time.Duration) error {
	return access.StartSession(ctx, s.pool, id, key, length)
}

// FindSession returns the key that started a session. The session is not live if it
// has expired, has been ended, or never existed.
func (s *Store) FindSession(ctx context.Context, id []byte) (key string, live bool, err error) {
	return access.FindSession(ctx, s.pool, id)
}

// EndSession ends a session on every worker. Ending one that is not live does nothing.
func (w *Writer) EndSession(ctx context.Context, id []byte) error {
	return access.EndSession(ctx, w.db, id)
}

package persistence

import (
	"context"

	"github.com/retaind/retaind/persistence/internal/schema"
)

// Migrate brings the schema up to date, and returns how many migrations that
// took. Any number of processes may call it at once.
func (s *Store) Migrate(ctx context.Context) (applied int, err error) {
	return schema.Migrate(ctx, s.pool)
}

// Identify checks that this release can use the database, and that it serves
// the given namespace, or none yet. It returns the database's identity, by
// which streams are tied to it.
func (s *Store) Identify(ctx context.Context, namespace string) (string, error) {
	return schema.Identify(ctx, s.pool, namespace)
}

// Join ties the database to the namespace for good, unless it serves one
// already, and is otherwise [Store.Identify].
func (s *Store) Join(ctx context.Context, namespace string) (string, error) {
	return schema.Join(ctx, s.pool, namespace)
}

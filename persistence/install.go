package persistence

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"
)

// errUnusable marks a database that won't become usable by waiting.
var errUnusable = errors.New("the database can't be used")

// Join checks that this release can use the schema, and that the database
// serves the given namespace, or no other yet. It returns the database's
// identity, by which streams are tied to it.
func (s *Store) Join(ctx context.Context, namespace string) (string, error) {
	var version, oldest int
	var id, serves string
	err := s.pool.QueryRow(ctx, `UPDATE installation SET namespace = coalesce(namespace, $1)
		RETURNING id::text, namespace, oldest_worker, (SELECT max(version_id) FROM `+versionTable+`)`, namespace).Scan(&id, &serves, &oldest, &version)
	const undefinedTable = "42P01"
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	switch {
	case refused && refusal.Code == undefinedTable, err == nil && version < schemaVersion:
		return "", fmt.Errorf("%w: its schema is at version %d and this release needs %d; run `retaind migrate`", errUnusable, version, schemaVersion)
	case err != nil:
		return "", err
	case oldest > schemaVersion:
		return "", fmt.Errorf("%w: its schema is at version %d, too new for this release, which knows %d; upgrade retaind", errUnusable, version, schemaVersion)
	case serves != namespace:
		return "", fmt.Errorf("%w: it serves the namespace %q, not %q; give each RETAIND_NAMESPACE a database of its own", errUnusable, serves, namespace)
	}
	return id, nil
}

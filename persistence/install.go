package persistence

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"
)

// errUnusable marks a database that won't become usable by waiting.
var errUnusable = errors.New("the database can't be used")

// Join ties the database to the namespace for good, unless it serves one
// already, and is otherwise [Store.Identify].
func (s *Store) Join(ctx context.Context, namespace string) (string, error) {
	if _, err := s.Identify(ctx, namespace); err != nil {
		return "", err
	}
	if _, err := s.pool.Exec(ctx, `UPDATE installation SET namespace = $1 WHERE namespace IS NULL`, namespace); err != nil {
		return "", err
	}
	return s.Identify(ctx, namespace) // another may have come first
}

// Identify checks that this release can use the database, and that it serves
// the given namespace, or none yet. It returns the database's identity, by
// which streams are tied to it.
func (s *Store) Identify(ctx context.Context, namespace string) (string, error) {
	var version, oldest int
	var id, serves, encoding string
	err := s.pool.QueryRow(ctx, `SELECT id::text, coalesce(namespace, $1), oldest_worker, current_setting('server_encoding'),
		(SELECT max(version_id) FROM `+versionTable+`) FROM installation`, namespace).Scan(&id, &serves, &oldest, &encoding, &version)
	const undefinedTable = "42P01"
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	switch {
	case refused && refusal.Code == undefinedTable, err == nil && version < schemaVersion:
		return "", fmt.Errorf("%w: its schema is at version %d and this release needs %d; run `retaind migrate`", errUnusable, version, schemaVersion)
	case err != nil:
		return "", err
	case oldest > schemaVersion:
		return "", fmt.Errorf("%w: its schema is at version %d, too new for this release, which knows %d; upgrade retaind", errUnusable, version, schemaVersion)
	case encoding != "UTF8":
		return "", fmt.Errorf("%w: its encoding is %s; create one with ENCODING 'UTF8'", errUnusable, encoding)
	case serves != namespace:
		return "", fmt.Errorf("%w: it serves the namespace %q, not %q; give each RETAIND_NAMESPACE a database of its own", errUnusable, serves, namespace)
	}
	return id, nil
}

package schema

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// ErrUnusable marks a database that won't become usable by waiting.
var ErrUnusable = errors.New("the database can't be used")

// Join ties the database to the namespace for good, unless it serves one
// already, and is otherwise [Identify].
func Join(ctx context.Context, pool *pgxpool.Pool, namespace string) (string, error) {
	if _, err := Identify(ctx, pool, namespace); err != nil {
		return "", err
	}
	if _, err := pool.Exec(ctx, `UPDATE installation SET namespace = $1 WHERE namespace IS NULL`, namespace); err != nil {
		return "", err
	}
	return Identify(ctx, pool, namespace) // another may have come first
}

// Identify checks that this release can use the database, and that it serves
// the given namespace, or none yet. It returns the database's identity, by
// which streams are tied to it.
func Identify(ctx context.Context, pool *pgxpool.Pool, namespace string) (string, error) {
	latest, err := latestVersion()
	if err != nil {
		return "", err
	}
	var version, oldest int64
	var id, serves, encoding string
	err = pool.QueryRow(ctx, `SELECT id::text, coalesce(namespace, $1), oldest_worker, current_setting('server_encoding'),
		(SELECT max(version_id) FROM `+versionTable+`) FROM installation`, namespace).Scan(&id, &serves, &oldest, &encoding, &version)
	const undefinedTable = "42P01"
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	switch {
	case refused && refusal.Code == undefinedTable, err == nil && version < latest:
		return "", fmt.Errorf("%w: its schema is at version %d and this release needs %d; run `retaind migrate`", ErrUnusable, version, latest)
	case err != nil:
		return "", err
	case oldest > latest:
		return "", fmt.Errorf("%w: its schema is at version %d, too new for this release, which knows %d; upgrade retaind", ErrUnusable, version, latest)
	case encoding != "UTF8":
		return "", fmt.Errorf("%w: its encoding is %s; create one with ENCODING 'UTF8'", ErrUnusable, encoding)
	case serves != namespace:
		return "", fmt.Errorf("%w: it serves the namespace %q, not %q; give each RETAIND_NAMESPACE a database of its own", ErrUnusable, serves, namespace)
	}
	return id, nil
}

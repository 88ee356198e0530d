package access

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/retaind/retaind/persistence/internal/pg"
)

// A Key is a row of keys. persistence.Key explains its fields.
type Key struct {
	ID           string
	Digest       []byte
	Tenant, Bank string
	Access       string
	Name         string
	CreatedBy    string
	CreatedAt    time.Time
}

// AddKey stores a key, and enrols its tenant. It returns the stored key, or none if the
// key that makes it has been revoked. A worker goes on trusting that key for a few
// seconds, which must not be enough for it to leave a successor.
func AddKey(ctx context.Context, pool *pgxpool.Pool, k Key) ([]Key, error) {
	return collect(pool.Query(ctx, `
		WITH added AS (
			INSERT INTO keys (id, digest, tenant, bank, access, name, created_by) SELECT $1, $2, $3, $4, $5, $6, $7
			WHERE $7 = '' OR EXISTS (SELECT FROM keys WHERE id = $7 FOR SHARE) RETURNING `+columns+`
		), enrolled AS (
			INSERT INTO tenants (tenant, enrolled) SELECT tenant, true FROM added WHERE tenant <> ''
			ON CONFLICT (tenant) DO UPDATE SET enrolled = true
		)
		SELECT * FROM added`, k.ID, k.Digest, k.Tenant, k.Bank, k.Access, k.Name, k.CreatedBy))
}

// FindKeys returns those of the keys that exist.
func FindKeys(ctx context.Context, pool *pgxpool.Pool, ids []string) ([]Key, error) {
	return collect(pool.Query(ctx, `SELECT `+columns+` FROM keys WHERE id = ANY($1)`, ids))
}

// DeleteKey deletes a key if it exists, and the sessions that it started.
func DeleteKey(ctx context.Context, pool *pgxpool.Pool, id string) error {
	_, err := pool.Exec(ctx, `WITH gone AS (DELETE FROM keys WHERE id = $1 RETURNING id)
		DELETE FROM sessions WHERE key_id IN (SELECT id FROM gone)`, id)
	return err
}

const columns = `id, digest, tenant, bank, access, name, created_by, created_at`

func collect(rows pgx.Rows, _ error) (keys []Key, err error) {
	err = pg.Scan(rows, func(k Key) { keys = append(keys, k) }) // Scan reports the query's error.
	return keys, err
}

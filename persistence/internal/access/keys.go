package access

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/retaind/retaind/persistence/internal/journal"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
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
func AddKey(ctx context.Context, db *queue.DB, k Key) (added []Key, err error) {
	_, err = db.Change(ctx, pg.Bulk, nil, func(t *queue.Tx) error {
		pg.Each(t.Tx, func(k Key) { added = append(added, k) }, `
			WITH added AS (
				INSERT INTO keys (id, digest, tenant, bank, access, name, created_by) SELECT $1, $2, $3, $4, $5, $6, $7
				WHERE $7 = '' OR EXISTS (SELECT FROM keys WHERE id = $7 FOR SHARE) RETURNING `+columns+`
			), enrolled AS (
				INSERT INTO tenants (tenant, enrolled) SELECT tenant, true FROM added WHERE tenant <> ''
				ON CONFLICT (tenant) DO UPDATE SET enrolled = true
			)
			SELECT * FROM added`, k.ID, k.Digest, k.Tenant, k.Bank, k.Access, k.Name, k.CreatedBy)
		t.Keep(journal.Entry{Key: new(journal.Key(k))})
		return nil
	})
	return added, err
}

// FindKeys returns those of the keys that exist.
func FindKeys(ctx context.Context, pool *pgxpool.Pool, ids []string) (keys []Key, err error) {
	rows, _ := pool.Query(ctx, `SELECT `+columns+` FROM keys WHERE id = ANY($1)`, ids) // Scan reports the error
	err = pg.Scan(rows, func(k Key) { keys = append(keys, k) })
	return keys, err
}

// DeleteKey deletes a key if it exists, and the sessions that it started.
func DeleteKey(ctx context.Context, db *queue.DB, id string) error {
	_, err := db.Change(ctx, pg.Bulk, nil, func(t *queue.Tx) error {
		t.Exec(`WITH gone AS (DELETE FROM keys WHERE id = $1 RETURNING id) DELETE FROM sessions WHERE key_id IN (SELECT id FROM gone)`, id)
		t.Keep(journal.Entry{RevokedKey: id})
		return nil
	})
	return err
}

const columns = `id, digest, tenant, bank, access, name, created_by, created_at`

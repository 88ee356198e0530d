package queue

import (
	"context"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/policy"
)

// WakeCrowded wakes up to n of the operations that calls of a bank, or of its tenant,
// have crowded out: the bank's own first, and then those that have waited longest. With
// n of 0, it wakes one if no such call is left in flight.
func (db *DB) WakeCrowded(ctx context.Context, bank string, n int) ([]Request, error) {
	const near = `(bank = $1 OR $2 <> '' AND of_tenant(bank, $2))`
	return db.EachBank(ctx, func(t *Tx, _ []string) error {
		for request, op := range t.Operations {
			if op.Cause == policy.Crowded && !op.BatchUntil.IsZero() {
				t.Wake(request)
			}
		}
		return nil
	}, `SELECT bank FROM operations WHERE `+near+` AND cause = $3 AND batch_until IS NOT NULL
			AND ($4 > 0 OR NOT EXISTS (SELECT FROM calls WHERE `+near+`))
		ORDER BY bank <> $1, batch_until LIMIT greatest($4, 1)`, bank, memory.TenantOf(bank), policy.Crowded, n)
}

// NextInTurn returns one queued operation of the given kinds for each of up to limit tenants,
// in order from the given name on, but for those to skip. The banks with no tenant count as one.
func (db *DB) NextInTurn(ctx context.Context, kinds []policy.Kind, from string, skip []string, limit int) (requests []Request, err error) {
	const pending = `FROM operations WHERE batch_until IS NULL AND tenant_of(bank)`
	_, err = db.Change(ctx, pg.Keyed, nil, func(t *Tx) error {
		pg.Each(t.Tx, func(r Request) { requests = append(requests, r) }, `WITH RECURSIVE busy (tenant) AS (
				SELECT (SELECT tenant_of(bank) `+pending+` >= $1 ORDER BY 1 LIMIT 1)
				UNION ALL SELECT (SELECT tenant_of(bank) `+pending+` > tenant ORDER BY 1 LIMIT 1) FROM busy WHERE tenant IS NOT NULL)
			SELECT o.* FROM busy, LATERAL (SELECT kind, bank `+pending+` = tenant AND kind = ANY($2)
				AND owner = '' AND fence = 0 AND not_before IS NULL AND NOT failed LIMIT 1) o
			WHERE tenant <> ALL($3) LIMIT $4`, from, kinds, skip, limit)
		return nil
	})
	return requests, err
}

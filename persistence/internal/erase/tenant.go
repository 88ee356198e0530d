package erase

import (
	"context"
	"time"

	"github.com/retaind/retaind/persistence/internal/journal"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
)

// tenantLock is the key of the advisory lock on the cutoff of the tenant named tenant.
// A row lock would not do, since most tenants have no row.
const tenantLock = `hashtextextended('retaind tenant ' || tenant, 0)`

// HoldTenantCutoffs reads when the tenants were last forgotten, and keeps that from
// changing until the transaction ends. Otherwise a bank that the transaction creates
// could miss the new cutoff, and be missed by [ForgetTenant] too.
func HoldTenantCutoffs(t *queue.Tx, tenants []string, read func(tenant string, forgotten int64)) {
	if len(tenants) == 0 {
		return
	}
	type row struct {
		Tenant    string
		Forgotten int64
	}
	t.Exec(`SELECT pg_advisory_xact_lock_shared(`+tenantLock+`) FROM unnest($1::text[]) tenant`, tenants)
	pg.Each(t.Tx, func(r row) { read(r.Tenant, r.Forgotten) }, `SELECT tenant, forgotten FROM tenants WHERE tenant = ANY($1)`, tenants)
}

// ForgetTenant leaves a cutoff for all of a tenant's banks, and then erases those that
// hold anything, each in a transaction of its own. Beside an error it returns what it did
// erase, and calling it again goes on from there.
func ForgetTenant(ctx context.Context, db *queue.DB, tenant string, published time.Time) (total Counts, requests []queue.Request, err error) {
	banks, err := CutOffTenant(ctx, db, tenant, published)
	if err != nil {
		return total, nil, err
	}
	for _, bank := range banks {
		gone, more, err := Forget(ctx, db, bank, "", published)
		if requests = append(requests, more...); err != nil {
			return total, requests, err
		}
		total.Events += gone.Events
		total.Facts += gone.Facts
		total.Observations += gone.Observations
	}
	return total, requests, nil
}

// CutOffTenant is the first step of [ForgetTenant]. It returns the banks that hold anything.
func CutOffTenant(ctx context.Context, db *queue.DB, tenant string, published time.Time) (banks []string, err error) {
	_, err = db.Change(ctx, pg.Bulk, nil, func(t *queue.Tx) error {
		t.Exec(`SELECT pg_advisory_xact_lock(`+tenantLock+`) FROM (SELECT $1::text) named (tenant)`, tenant)
		t.Keep(journal.Entry{Forget: &journal.Forget{Tenant: tenant, Published: published}})
		t.Exec(`INSERT INTO tenants AS t (tenant, forgotten) VALUES ($1, $2)
			ON CONFLICT (tenant) DO UPDATE SET forgotten = greatest(t.forgotten, $2)`, tenant, published.UnixNano())
		pg.Collect(t.Tx, &banks, `SELECT bank FROM banks b WHERE of_tenant(bank, $1)
			AND (pending + ingested + duplicate + rejected + facts + observations > 0
				OR EXISTS (SELECT FROM mental_models m WHERE m.bank = b.bank) OR EXISTS (SELECT FROM deletions d WHERE d.bank = b.bank))`, tenant)
		return nil
	})
	return banks, err
}

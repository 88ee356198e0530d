package browse

import (
	"context"

	"github.com/retaind/retaind/internal/view"
)

// ListTenants lists the tenants that have banks, or have been given a key or a setting,
// by name. It filters by Tenant. With a Bank, it counts only that bank.
func (r Reader) ListTenants(ctx context.Context, f view.Filter) (view.List[view.Tenant], error) {
	return readPage[view.Tenant](ctx, r, "tenants", `
		SELECT tenant, banks, `+countColumns+`, spent.*, `+cursorColumn("0", "tenant")+`
		FROM (
			SELECT tenant, b.* FROM (
				SELECT tenant_of(bank) AS name, count(*) AS banks, `+countSums+`
				FROM banks b WHERE tenant_of(bank) <> '' AND `+bankExists+within(f, "bank")+` GROUP BY 1
			) b FULL JOIN (
				SELECT tenant AS name FROM tenants WHERE enrolled AND @bank = '' AND @tenant IN ('', tenant)
			) enrolled USING (name), LATERAL (SELECT name AS tenant) named
			WHERE tenant > @after1 ORDER BY tenant LIMIT @limit
		) b, LATERAL (
			SELECT sum(input + output) AS tokens_today, sum(cost) AS cost_today FROM usage
			WHERE of_tenant(bank, tenant) AND day = current_date`+within(f, "bank")+`
		) spent ORDER BY tenant`, f)
}

// CountBanks counts the banks of a scope that have data or pending work.
func (r Reader) CountBanks(ctx context.Context, scope view.Scope) (int64, error) {
	f := view.FilterOf(scope)
	row, err := readView[struct{ Count int64 }](ctx, r, newListing("banks", `SELECT count(*) FROM banks b WHERE `+bankExists+within(f, "bank"), f))
	return row.Count, err
}

// ListKeys lists keys, by tenant or bank. It filters by Bank, and by Tenant, whose keys
// include those of its banks.
func (r Reader) ListKeys(ctx context.Context, f view.Filter) (view.List[view.Key], error) {
	return readPage[view.Key](ctx, r, "keys", `
		SELECT id, tenant, bank, access, name, created_by, created_at, `+cursorColumn("0", "tenant || bank", "id")+`
		FROM keys WHERE (tenant || bank, id) > (@after1, @after2)`+
		andIf(f.Bank != "", "bank = @bank")+
		andIf(f.Tenant != "", "(tenant = @tenant OR of_tenant(bank, @tenant))")+`
		ORDER BY tenant || bank, id LIMIT @limit`, f)
}

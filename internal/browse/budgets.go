package browse

import (
	"context"

	"github.com/retaind/retaind/internal/view"
)

// selectSpent gives the budgets that hold the work of the filter's banks. An operation
// records only that some budget holds it, so this takes the one with less left: its
// tenant's, or its bank's, which is a setting or else the environment's.
func selectSpent(f view.Filter) string {
	return `SELECT DISTINCT level, CASE WHEN level = 'tenant' THEN tenant_of(bank) ELSE '' END AS tenant,
			CASE WHEN level = 'tenant' THEN '' ELSE bank END AS bank
		FROM (SELECT DISTINCT bank FROM operations WHERE cause = 'over_budget'` + within(f, "bank") + `) held, LATERAL (
			SELECT (SELECT daily_tokens FROM settings WHERE owner = held.bank AND level = 'bank') AS of_bank,
				(SELECT daily_tokens FROM settings WHERE owner = tenant_of(held.bank) COLLATE "C" AND level = 'tenant') AS of_tenant
		) budget, LATERAL (
			SELECT nullif(coalesce(of_bank, bank_daily_tokens), 0)
					- (SELECT coalesce(sum(input + output), 0) FROM usage WHERE bank = held.bank AND day = current_date) AS bank_left,
				nullif(of_tenant, 0)
					- (SELECT coalesce(sum(tokens), 0) FROM tenant_usage WHERE tenant = tenant_of(held.bank) COLLATE "C" AND day = current_date) AS tenant_left
			FROM fleet
		) rest, LATERAL (
			SELECT CASE WHEN tenant_left <= coalesce(bank_left, tenant_left) THEN 'tenant'
				WHEN of_bank IS NOT NULL THEN 'bank' ELSE 'environment' END AS level
		) holder`
}

// SpentBudgets returns the budgets of tenants, and then of banks, that hold work. If there
// are more than f.Limit, it returns just one more.
func (r Reader) SpentBudgets(ctx context.Context, f view.Filter) ([]view.SpentBudget, error) {
	return readViews[view.SpentBudget](ctx, r, newListing("the spent budgets", selectSpent(f)+` ORDER BY bank, tenant LIMIT @limit`, f))
}

package dashboard

import (
	"context"
	"net/http"

	"github.com/retaind/retaind/internal/auth"
	"github.com/retaind/retaind/internal/view"
)

func (d *dashboard) tenants(ctx context.Context, p *page) (any, error) {
	return paged(ctx, p, d.read.ListTenants)
}

// spend lists each day's cost by model, for each tenant or, within a tenant, for each bank.
func (d *dashboard) spend(ctx context.Context, p *page) (any, error) {
	return paged(ctx, p, func(ctx context.Context, f view.Filter) (view.List[view.Usage], error) {
		f.EachModel, f.EachTenant, f.EachBank = true, true, p.Param("by") == "bank" || p.Bank != ""
		return d.read.ListUsage(ctx, f)
	})
}

func (d *dashboard) keys(ctx context.Context, p *page) (any, error) {
	return paged(ctx, p, d.read.ListKeys)
}

// createKey answers its form with a page and not a redirect, which would have to carry the secret.
func (d *dashboard) createKey(ctx context.Context, p *page) (any, error) {
	form := p.request.PostFormValue
	request := view.KeyRequest{Scope: view.Scope{Tenant: form("opens")}, Access: form("access"), Name: form("name")}
	if form("level") == "bank" {
		request.Scope = view.Scope{Bank: form("opens")}
	}
	if err := auth.CheckRequest(request); err != nil {
		return nil, mistake("That key can't be made: " + err.Error() + ".")
	}
	banks, err := d.read.CountBanks(ctx, request.Scope)
	if err != nil {
		return nil, err
	}
	key, err := d.Keys.Create(ctx, p.Caller(), request)
	key.Banks = banks
	return key, err
}

func (d *dashboard) revokeKey(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), pageTimeout)
	defer cancel()
	if err := d.Keys.Revoke(ctx, auth.CallerOf(ctx), r.URL.Query().Get("id")); err != nil {
		d.fail(w, r, err)
		return
	}
	redirect(w, r, link("/keys", "tenant", scopeOf(r).Tenant, "done", "revoke"))
}

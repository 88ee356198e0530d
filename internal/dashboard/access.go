package dashboard

import (
	"context"
	"net/http"

	"github.com/retaind/retaind/internal/auth"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
)

// What a page or a button may need, for the bank or tenant that its address names. With
// none named, a key acts on its own banks.
var (
	read  = auth.Need{Access: auth.Read, Narrows: true}
	write = auth.Need{Access: auth.Write, Narrows: true}
	admin = auth.Need{Access: auth.Admin, Narrows: true}
)

// A route is a page or a button. One that states no need is open to nobody.
type route struct {
	need    auth.Need
	pattern string
	handler http.HandlerFunc
}

type scopeKey struct{}

// admit is the check that every route passes. Its handler then acts on [scopeOf].
func (d *dashboard) admit(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		scope, err := namedScope(r)
		if err == nil {
			scope, err = route.need.Admit(auth.CallerOf(r.Context()), scope)
		}
		if err != nil {
			d.fail(w, r, err)
			return
		}
		route.handler(w, r.WithContext(context.WithValue(r.Context(), scopeKey{}, scope)))
	}
}

// scopeOf is what an admitted request acts on.
func scopeOf(r *http.Request) view.Scope { return r.Context().Value(scopeKey{}).(view.Scope) }

// namedScope is the bank that a request's address names, or else the tenant, or else the fleet.
func namedScope(r *http.Request) (view.Scope, error) {
	if bank, err := bankOf(r); err != nil || bank != "" || !r.URL.Query().Has("tenant") {
		return view.Scope{Bank: bank}, err
	}
	tenant := r.URL.Query().Get("tenant")
	if err := memory.CheckTenant(tenant); err != nil {
		return view.Scope{}, mistake("That is not a tenant: " + err.Error() + ".")
	}
	return view.Scope{Tenant: tenant}, nil
}

// Caller is who the page is for.
func (p *page) Caller() auth.Caller { return auth.CallerOf(p.request.Context()) }

// May reports whether the visitor has the named access to what the page shows. It only
// decides which buttons are drawn, since each is checked again when it is pressed.
func (p *page) May(access string) bool { return p.Caller().May(auth.ParseAccess(access), p.Scope()) }

// MayRead reports whether the visitor may follow a link to another scope.
func (p *page) MayRead(scope view.Scope) bool { return p.Caller().May(auth.Read, scope) }

package api

import (
	"errors"
	"net/http"
	"strings"

	"github.com/retaind/retaind/internal/auth"
	"github.com/retaind/retaind/internal/view"
)

// What a line of the route table may need. The access is to the bank or tenant in the
// route's path. A route with neither acts on the whole fleet, and so takes its token,
// unless its need ends in Own: it then acts on request.scope, which is the key's own.
var (
	read     = auth.Need{Access: auth.Read}
	write    = auth.Need{Access: auth.Write}
	admin    = auth.Need{Access: auth.Admin}
	readOwn  = auth.Need{Access: auth.Read, Narrows: true}
	adminOwn = auth.Need{Access: auth.Admin, Narrows: true}
)

var errUnauthorized = refuse(http.StatusUnauthorized, "unauthorized", `the token or key is missing, wrong or revoked: `+
	`send a key, or the worker's RETAIND_API_TOKEN, as "Authorization: Bearer TOKEN", or set that variable for a command`)

// identify puts the caller into a request's context, and refuses a request that has none.
func (s *server) identify(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if caller, refused := s.callerOf(r); refused != nil {
			refused.write(w)
		} else {
			next.ServeHTTP(w, r.WithContext(auth.WithCaller(r.Context(), caller)))
		}
	})
}

func (s *server) callerOf(r *http.Request) (auth.Caller, *refusal) {
	secret := r.Header.Get("Authorization")
	if scheme, rest, _ := strings.Cut(secret, " "); strings.EqualFold(scheme, "Bearer") {
		secret = strings.TrimSpace(rest)
	} else if s.Token != "" {
		secret = ""
	}
	switch caller, err := s.Keys.Identify(r.Context(), s.Token, secret); {
	case errors.Is(err, auth.ErrUnknown):
		return caller, errUnauthorized
	case err != nil:
		return caller, errNoPostgres
	default:
		return caller, nil
	}
}

// fleetOnly guards a handler that is outside the route table, and tells of every bank.
func (s *server) fleetOnly(next http.Handler) http.Handler {
	return s.identify(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := read.Admit(auth.CallerOf(r.Context()), view.Scope{}); err != nil {
			forbidden(err).write(w)
			return
		}
		next.ServeHTTP(w, r)
	}))
}

// admit is the check that every route passes before its handler runs. It sets the
// request's caller and scope.
func (r *request) admit(need auth.Need) (err error) {
	named := view.Scope{Bank: r.bank}
	if r.bank == "" {
		named.Tenant = r.tenant
	}
	r.caller = auth.CallerOf(r.Context())
	r.scope, err = need.Admit(r.caller, named)
	return err
}

func forbidden(reason error) *refusal { return refuse(http.StatusForbidden, "forbidden", "%v", reason) }

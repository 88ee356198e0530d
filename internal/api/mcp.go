package api

import (
	"net/http"
	"strings"

	"github.com/retaind/retaind/internal/auth"
	"github.com/retaind/retaind/internal/mcp"
)

var errNoMCPBank = refuse(http.StatusNotFound, "no_such_route", `MCP is served at /mcp/BANK: name one bank, percent-encoded ("/" as %%2F)`)

// serveMCP serves /mcp/{bank} to whoever may read the bank.
func (s *server) serveMCP(router http.Handler) http.Handler {
	endpoint := route{need: read, pattern: "POST /mcp/{bank}"}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		bank, _ := strings.CutPrefix(sentPath(r), "/mcp/")
		if bank == "" || strings.Contains(bank, "/") {
			errNoMCPBank.write(w)
			return
		}
		r.SetPathValue("bank", bank)
		req, err := newRequest(r, endpoint)
		if err != nil {
			s.explain(r.Context(), endpoint, err).write(w)
			return
		}
		mcp.Handler(routesOf(router, req.bank), req.caller.May(auth.Write, req.scope)).ServeHTTP(w, r)
	})
}

package api

import (
	"bytes"
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"

	"github.com/retaind/retaind/internal/mcp"
)

// routesOf calls a bank's routes from inside the worker, for the caller in a call's context.
// MCP and NATS are served this way, so they get the checks, limits and errors of HTTP.
func routesOf(router http.Handler, bank string) mcp.Bank {
	path := "/v1/banks/" + strings.ReplaceAll(url.PathEscape(bank), ".", "%2E")
	return func(ctx context.Context, method, route string, body []byte) (int, []byte) {
		answer := httptest.NewRecorder()
		if r, err := http.NewRequestWithContext(ctx, method, path+route, bytes.NewReader(body)); err != nil {
			errNoRoute.write(answer)
		} else {
			router.ServeHTTP(answer, r)
		}
		return answer.Code, answer.Body.Bytes()
	}
}

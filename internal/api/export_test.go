package api

import (
	"net/http"
	"strings"

	"github.com/retaind/retaind/internal/auth"
)

// Routes maps the pattern of each route under /v1 to its query parameters.
func Routes() map[string][]string {
	routes := map[string][]string{}
	for _, route := range new(server).routes() {
		routes[route.pattern] = strings.Fields(route.query)
	}
	return routes
}

// Needs maps the pattern of each route under /v1 to what it needs.
func Needs() map[string]auth.Need {
	needs := map[string]auth.Need{}
	for _, route := range new(server).routes() {
		needs[route.pattern] = route.need
	}
	return needs
}

// RouteWithNoNeed serves a line of the table that states no need.
func RouteWithNoNeed() http.Handler {
	return new(server).serve(route{pattern: "GET /v1/new", status: http.StatusOK, handle: func(*request) (any, error) { return nil, nil }})
}

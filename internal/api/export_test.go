package api

import "strings"

// Routes maps the pattern of each route under /v1 to its query parameters.
func Routes() map[string][]string {
	routes := map[string][]string{}
	for _, route := range new(server).routes() {
		routes[route.pattern] = strings.Fields(route.query)
	}
	return routes
}

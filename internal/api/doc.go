// Package api is a worker's HTTP API. openapi.yaml is its contract, and the tests
// check every answer against that file.
//
// A request passes these steps, in order:
//
//	guards.go    refuses odd paths, and other sites' pages
//	access.go    identifies its caller, by the token or a key
//	api.go       finds its route in one table
//	request.go   checks its parameters, and that the caller has what the route needs
//	a handler    reads through package browse, or acts through the worker
//	respond.go   writes the answer, or turns the error into a JSON refusal
//
// The health probes need no token. Any path outside the API goes to the dashboard.
//
// To add a route, add a line to the table, a handler, and its entry in openapi.yaml.
package api

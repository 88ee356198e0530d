// Package mcp offers a bank to agents as tools of the Model Context Protocol.
//
// A tool is a call of one of the bank's HTTP routes, made in the name of whoever called the
// tool. So the routes alone check input and access, and no tool has a way to name a bank.
//
//	host ─► POST /mcp/{bank} ─► [Handler] ─► /v1/banks/{bank}/…
//	host ─► retaind mcp ─► [Relay] ─► POST /mcp/{bank}
//
// Nothing is kept between requests, so any worker can answer any of them.
package mcp

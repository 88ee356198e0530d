// Package cli holds the commands of the retaind binary. A command parses its
// flags, calls another package, and prints the result. There are three sorts:
//
//   - serve, dev, demo and migrate run package server. dev and demo first start a
//     NATS and a Postgres of their own, from package local.
//   - retain reads files and publishes them to NATS, through package client.
//   - status, recall, replay and the other operator's commands call the HTTP API of a
//     running worker; see remote.go. They need no access to NATS or Postgres.
//
// Text from users or a worker goes through printable or printJSON before it is
// written, so that a terminal shows it and does not act on it.
package cli

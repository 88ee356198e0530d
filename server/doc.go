// Package server runs retaind inside a Go program. The retaind binary runs
// nothing else.
//
// A [Server] is one worker of a fleet, together with its HTTP API, dashboard and
// metrics. It reads retain events from NATS JetStream, stores them in Postgres, and
// asks a model to turn them into memory. Embedded servers and `retaind serve`
// processes can share one fleet.
//
// # Lifecycle
//
// Start from [DefaultConfig] or [ConfigFromEnv], and change what you need. Then:
//
//	New     checks the config and opens the port. It waits for neither server.
//	Run     works until its context ends, and then finishes the calls under way.
//	Ready   is closed once Run has reached both servers, and the schema and streams exist.
//	Close   releases what New opened. Call it after Run has returned.
//
// [Server.Handler] is the HTTP API, for a server of your own, and [Server.Client]
// retains and recalls from within the program.
//
// # What you may bring
//
// The model, the embedder, the Postgres pool, the NATS connection, the logger and
// the tracer can each be yours; see the first fields of [Config]. The server closes
// what it opened, and never what it was given.
package server

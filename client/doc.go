// Package client publishes events to retaind, waits for them, and recalls.
//
// A bank is one memory, usually that of one user. An event takes this path, and
// each method is concerned with one step of it:
//
//	Retain ─► NATS JetStream ─► a worker stores and extracts it ─► Recall
//	                                          └─► Wait returns
//
// [Client.Retain] needs only NATS, so it works while every worker is down, and an
// event is safe once it returns. [Client.Wait] and [Client.Recall] call a worker's
// HTTP API. Most programs never wait, since they recall much later than they retain.
//
// A client that is given no JetStream retains over HTTP, and so needs only a URL.
//
// Workers may hold new events back for a while, so that they share a model call.
// [Client.Flush], [Event.Flush] and Wait end that wait.
//
// Give each [Event] an ID if you may send it twice. Sending the same event again
// under its ID does nothing, and sending other content under it is rejected.
//
// [Client.Context] gives a block for a system prompt, [Client.Reflect] answers a question,
// and [Client.Follow] tells what becomes of a bank's events.
//
// A client for one of many customers takes [WithTenant], and that tenant's key in [WithToken].
//
// To load many banks at once from bodies that are already encoded, use a [Publisher].
package client

// Package ingest stores retain messages: it drops duplicates, records rejections,
// applies the versions of documents, and adds a task for each new chunk.
//
// Storing is safe to repeat, since a message is delivered again whenever its ack is
// lost. An event is known by its id, a rejection by its message and its place in it,
// and a version by the time at which it was published.
//
// What was deleted or has expired is kept out when it is sent again (deleted.go).
//
// Whether a version replaces its document is decided by [memory.Version.Judge].
package ingest

// Package memory is retaind's domain: the events that publishers send, the
// facts extracted from them, the observations those are consolidated into, and
// the [Model] that does the thinking.
//
//	message ─Parse─► events ─► chunks ─extract─► facts ─consolidate─► observations
//
// Everything belongs to one bank, and nothing is ever shared between two. Every
// string that leaves this package is valid UTF-8 without NUL.
package memory

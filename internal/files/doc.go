// Package files turns the files that `retaind retain` is given into retain messages.
//
//	bytes ─decode─► text ─split─► records ─normalize, settleDates─► records ─memory.Parse─► events ─Namer─► messages
//
// A record is one JSON value. A CSV row, a chunk of text and a turn of a chat export are
// first written as one, so that every format is checked by the parser that the workers use.
// Only one record is held at a time, except while a date waits for the file to show the order
// of day and month. A bad record is reported with its line while reading goes on.
//
// Every event leaves with an id, which is what makes a file safe to retain again.
// Whether a message is new is decided by the workers alone.
package files

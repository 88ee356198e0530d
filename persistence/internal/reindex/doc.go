// Package reindex brings up to date the rows that older workers stored, before an
// upgrade or during one.
//
// Their chunks have no terms, and hold the text as it was sent. Neither recall nor
// the model sees such a chunk until its event is indexed (events.go). Their facts
// and observations can be recalled all along, but lack some terms, and have tags
// that only some of their sources have (memories.go).
//
// Partial indexes list these rows, so there is no progress to keep, and any number
// of workers may take steps at once.
package reindex

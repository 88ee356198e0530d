// Package search finds what a bank remembers. [Recall] answers a user's query,
// [Context] writes a block for a prompt, and [Related] finds the observations that
// new facts may change. All three only read.
//
// A search has three stages:
//
//	gather ─► rank ─► choose
//
// Gathering (gather.go, tables.go) reads a bounded number of candidate rows, however
// large the bank is. It reads the newest rows, which also show how common each term
// is, then asks the index for the rows that hold the rarer terms, and then reads
// the most promising of those. A small bank is read whole in the first step. Vectors are
// scanned, unless the bank is large enough to have an index of them (vectors.go).
//
// Ranking (relevance.go) happens in Go. A row scores by the share of the query's
// terms that it holds, where rare terms weigh more. If the query has a vector,
// that ranking is fused with one by cosine distance. The speakers and dates that
// the query names multiply a score (question.go, dates.go). If events are searched,
// a turn also gains from its neighbours and its document (turns.go).
//
// Choosing (recall.go) drops what repeats a better result (repeats.go), and applies
// the query's caps. Each result then gets its tags and its events (sources.go).
//
// Package terms makes the terms. Filters are part of every statement, so they
// apply before any limit, and a row that fails them lends no score to another.
package search

// Package search finds what a bank remembers. [Recall] answers a user's query,
// and [Related] finds the observations that new facts may change. Both only read.
//
// A search has three stages:
//
//	gather ─► rank ─► choose
//
// Gathering (gather.go) reads a bounded number of candidate rows, however large
// the bank is. It reads the newest rows, which also show how common each term
// is, then asks the index for the rows that hold the rarer terms, and then reads
// the most promising of those. A small bank is read whole in the first step.
//
// Ranking (relevance.go) happens in Go. A row scores by the share of the query's
// terms that it holds, where rare terms weigh more. If the query has a vector,
// that ranking is fused with one by cosine distance.
//
// Choosing (recall.go) drops facts that repeat an observation and applies the
// query's caps. Each result then gets the events that it came from (sources.go).
//
// Package terms makes the terms. Filters are part of every statement, so they
// apply before any limit.
package search

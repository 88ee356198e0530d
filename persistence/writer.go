package persistence

import (
	"time"

	"github.com/retaind/retaind/policy"
)

// Rules are what a [Writer] goes by.
type Rules struct {
	Policy policy.Policy
	// DedupWindow is how long after its last sighting an undated event is still a duplicate.
	DedupWindow time.Duration
	// InputPrice and OutputPrice are for a million tokens.
	InputPrice  float64
	OutputPrice float64
	// Webhooks owes a delivery for each outcome, and Embeddings a vector for
	// each fact and observation.
	Webhooks   bool
	Embeddings bool
	// FailLoudly leaves pending a chunk that would be given up, and reports it
	// in [Committed.Fatal].
	FailLoudly bool
}

// A Writer makes every change to a store's banks and fleet. It is safe for concurrent use.
type Writer struct {
	store *Store
	rules Rules

	claims     group[*claim]
	admissions group[*admission]
	commits    group[*commit]
	// lanes commit large rounds, which gain less from sharing one transaction
	// than from running side by side. A bank keeps to one, so they meet only at the ledger.
	lanes [3]group[*commit]
}

// Writer returns a writer that goes by the given rules.
func (s *Store) Writer(rules Rules) *Writer {
	w := &Writer{store: s, rules: rules}
	w.claims.run, w.admissions.run, w.commits.run = w.claim, w.admit, w.commit
	for i := range w.lanes {
		w.lanes[i].run = w.commit
	}
	return w
}

// A Request names an operation. A method that returns requests has committed
// their operations, and its caller must publish them.
type Request struct {
	Kind policy.Kind
	Bank string
}

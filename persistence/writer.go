package persistence

import (
	"cmp"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/persistence/internal/round"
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
	// Webhooks adds the task of delivering each outcome, and Embeddings that of
	// making a vector for each fact and observation.
	Webhooks   bool
	Embeddings bool
	// FailLoudly leaves pending a chunk that would be given up, and reports it
	// in [Committed.Fatal].
	FailLoudly bool
	// KeepSecrets turns off the masking of credentials by [memory.Readable].
	KeepSecrets bool
	// Batching makes new tasks wait for others.
	Batching policy.Batching
	// Provider is the one that the writer's rounds and probes call. Each has a breaker of
	// its own, so a worker has a writer for each.
	Provider memory.Identity
	// Price, if set, takes the place of InputPrice and OutputPrice.
	Price memory.Price
	// Journal, if set, gets a copy of each change, and nothing is changed in an [Epoch] that it has not recovered.
	Journal Journal
}

// A Writer makes every change to a store's banks and fleet. It is safe for concurrent use.
type Writer struct {
	db        *queue.DB
	rounds    *round.Runner
	transfers *semaphore.Weighted
}

// Writer returns a writer that goes by the given rules.
func (s *Store) Writer(rules Rules) *Writer {
	rules.Price = cmp.Or(rules.Price, memory.Price{
		Input: rules.InputPrice, CachedInput: rules.InputPrice, CacheWrite: rules.InputPrice, Output: rules.OutputPrice,
	})
	db := &queue.DB{Pool: s.pool, Waiters: s.waiters, Rules: queue.Rules(rules)}
	return &Writer{db: db, rounds: round.NewRunner(db), transfers: semaphore.NewWeighted(maxTransfers)}
}

// A Request names an operation. A method that returns requests has committed
// their operations, and its caller must publish them, even beside an error.
type Request struct {
	Kind policy.Kind
	Bank string
}

// toPublish gives the result of an inner package the public type.
func toPublish(requests []queue.Request, err error) ([]Request, error) {
	return convert(requests, func(r queue.Request) Request { return Request(r) }), err
}

// convert maps a slice between a public type and its inner twin.
func convert[From, To any](all []From, one func(From) To) []To {
	if all == nil {
		return nil
	}
	converted := make([]To, len(all))
	for i, item := range all {
		converted[i] = one(item)
	}
	return converted
}

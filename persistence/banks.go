package persistence

import (
	"context"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/erase"
	"github.com/retaind/retaind/persistence/internal/ingest"
	"github.com/retaind/retaind/persistence/internal/kinds"
	"github.com/retaind/retaind/persistence/internal/queue"
)

// A Delivery is a parsed retain message.
type Delivery struct {
	memory.Parsed
	// Identity and Published are the same each time that it is delivered.
	// Published is on the broker's clock.
	Identity  string
	Published time.Time
	// Trace is its traceparent, or empty.
	Trace string
	// Message is what was parsed. A [Journal] keeps it.
	Message memory.Message
}

// Unstorable returns the delivery with one rejection in place of all that it holds.
func (d Delivery) Unstorable(why string) Delivery {
	return Delivery(ingest.Delivery(d).Unstorable(why))
}

// Replaces reports whether it replaces some document, which takes long if the old version is large.
func (d Delivery) Replaces() bool { return ingest.Delivery(d).Replaces() }

// Stored counts what became of the events of some deliveries.
type Stored struct {
	Events, Duplicates, Rejected int
	Requests                     []Request
}

// Intake stores deliveries, and is safe to repeat. Beside an error, it returns
// what it did store.
func (w *Writer) Intake(ctx context.Context, deliveries []Delivery) (Stored, error) {
	return storedOf(ingest.Store(ctx, w.db, convert(deliveries, innerDelivery)))
}

// TryIntake is [Writer.Intake], but stops with [ErrLocked] once it has waited the given time for a lock.
func (w *Writer) TryIntake(ctx context.Context, deliveries []Delivery, wait time.Duration) (Stored, error) {
	return storedOf(ingest.TryStore(ctx, w.db, convert(deliveries, innerDelivery), wait))
}

// LockedBanks returns those of the banks that a transaction has locked just now, but for any that it is also creating.
func (w *Writer) LockedBanks(ctx context.Context, banks []string) ([]string, error) {
	return w.db.LockedBanks(ctx, banks)
}

// AwaitBank returns once the bank has been unlocked. Any number of callers share two connections.
func (w *Writer) AwaitBank(ctx context.Context, bank string) error { return w.db.AwaitBank(ctx, bank) }

func innerDelivery(d Delivery) ingest.Delivery { return ingest.Delivery(d) }

func storedOf(counts ingest.Counts, requests []queue.Request, err error) (Stored, error) {
	stored := Stored{Events: counts.Events, Duplicates: counts.Duplicates, Rejected: counts.Rejected}
	stored.Requests, err = toPublish(requests, err)
	return stored, err
}

// Forgotten counts what forgetting erased.
type Forgotten struct {
	Events       int `json:"events"`
	Facts        int `json:"facts"`
	Observations int `json:"observations"`
}

// Forget erases a document, or the whole bank if none is named. What of it was
// published by the given time, on the broker's clock, is dropped when it arrives.
func (w *Writer) Forget(ctx context.Context, bank, document string, published time.Time) (Forgotten, []Request, error) {
	return forgotten(erase.Forget(ctx, w.db, bank, document, published))
}

// DefineMentalModel sets a bank's standing question of the given name, and adds the task of answering it.
func (w *Writer) DefineMentalModel(ctx context.Context, bank, name, question string) ([]Request, error) {
	return toPublish(kinds.DefineMentalModel(ctx, w.db, bank, name, question))
}

// DeleteMentalModel removes a mental model, or returns [ErrNotFound].
func (w *Writer) DeleteMentalModel(ctx context.Context, bank, name string) error {
	found, err := kinds.DeleteMentalModel(ctx, w.db, bank, name)
	if err == nil && !found {
		return ErrNotFound
	}
	return err
}

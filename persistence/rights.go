package persistence

import (
	"context"
	"errors"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/erase"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/persistence/internal/rebuild"
)

// ErrOnlyWording reports an observation that can't be deleted by itself, because it is
// an earlier wording of another.
var ErrOnlyWording = erase.ErrOnlyWording

// DeleteEvent erases an event with its duplicates, and all that was derived from it.
// Like the next three, it returns [ErrNotFound] if the bank has no such item.
func (w *Writer) DeleteEvent(ctx context.Context, bank, id string) (Forgotten, []Request, error) {
	return forgotten(erase.Event(ctx, w.db, bank, id))
}

// DeleteFact erases a fact, the text that it came from, and all that was derived from it.
func (w *Writer) DeleteFact(ctx context.Context, bank string, id int64) (Forgotten, []Request, error) {
	return forgotten(erase.Fact(ctx, w.db, bank, id))
}

// DeleteObservation is [Writer.DeleteFact] for each of an observation's facts.
func (w *Writer) DeleteObservation(ctx context.Context, bank string, id int64) (Forgotten, []Request, error) {
	return forgotten(erase.Observation(ctx, w.db, bank, id))
}

// CorrectFact gives a fact another text, which must be readable, and erases what was derived from the old one.
func (w *Writer) CorrectFact(ctx context.Context, bank string, id int64, text string) ([]Request, error) {
	return toPublish(erase.Correct(ctx, w.db, bank, id, text))
}

func forgotten(gone erase.Counts, inner []queue.Request, err error) (Forgotten, []Request, error) {
	requests, err := toPublish(inner, err)
	return Forgotten(gone), requests, err
}

// Prune takes one small step at erasing what is due: events older than their bank's keep_for,
// and what a rebuild has replaced. It reports whether there was any.
func (w *Writer) Prune(ctx context.Context) (found bool, _ []Request, _ error) {
	expired, inner, expiry := erase.ExpireStep(ctx, w.db)
	replaced, more, err := rebuild.Step(ctx, w.db)
	requests, err := toPublish(append(inner, more...), errors.Join(expiry, err))
	return expired || replaced, requests, err
}

// StartRebuild has a bank derived again from its events, and reports false if that is under way already.
func (w *Writer) StartRebuild(ctx context.Context, bank string) (started bool, _ []Request, _ error) {
	started, inner, err := rebuild.Start(ctx, w.db, bank)
	requests, err := toPublish(inner, err)
	return started, requests, err
}

// A Survey is what the cost of a rebuild is estimated from.
type Survey struct {
	// Running is set while the bank is being rebuilt.
	Running bool
	// Events and Chunks count what would be read again, and Facts what the bank has.
	Events, Chunks, Facts int64
	// These are random samples, each as large as one call takes.
	SomeChunks       []memory.Chunk
	SomeFacts        []memory.Fact
	SomeObservations []memory.Observation
}

// Survey looks at a bank whose calls take up to batch chunks or facts.
func (w *Writer) Survey(ctx context.Context, bank string, batch int) (Survey, error) {
	survey, err := rebuild.Take(ctx, w.db, bank, batch, MaxRelated)
	return Survey(survey), err
}

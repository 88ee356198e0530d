package consumer

import (
	"context"
	"errors"
	"strings"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
)

// maxCorrectionBytes keeps a corrected fact as small as a prompt expects one to be.
const maxCorrectionBytes = 2000

// ErrBadCorrection reports a text that a fact can't have.
var ErrBadCorrection = errors.New("a fact's text is 1 to 2000 bytes of readable UTF-8")

// DeleteEvent erases an event and all that was derived from it, and keeps it from being
// stored again. Like the next three, it returns [persistence.ErrNotFound] if the bank has no such item.
func (w *Worker) DeleteEvent(ctx context.Context, bank, id string) (persistence.Forgotten, error) {
	if id == "" {
		return persistence.Forgotten{}, errors.New("the event has no id")
	}
	return change(ctx, w, bank, func() (persistence.Forgotten, []persistence.Request, error) {
		return w.writer.DeleteEvent(ctx, bank, id)
	})
}

// DeleteFact erases a fact and all that was derived from it. The text that it came
// from is erased too, or recall would find it there. The other facts of that text stay.
func (w *Worker) DeleteFact(ctx context.Context, bank string, id int64) (persistence.Forgotten, error) {
	return change(ctx, w, bank, func() (persistence.Forgotten, []persistence.Request, error) {
		return w.writer.DeleteFact(ctx, bank, id)
	})
}

// DeleteObservation is [Worker.DeleteFact] for each of an observation's facts. It returns
// [persistence.ErrOnlyWording] for an entry of a history that has none.
func (w *Worker) DeleteObservation(ctx context.Context, bank string, id int64) (persistence.Forgotten, error) {
	return change(ctx, w, bank, func() (persistence.Forgotten, []persistence.Request, error) {
		return w.writer.DeleteObservation(ctx, bank, id)
	})
}

// CorrectFact gives a fact another text, and has its observations derived again. The text
// that it came from stays in its event, but is no longer recalled or shown to a model.
func (w *Worker) CorrectFact(ctx context.Context, bank string, id int64, text string) error {
	readable := strings.TrimSpace(memory.Readable(text, !w.config.Rules.KeepSecrets))
	if readable == "" || len(text) > maxCorrectionBytes || memory.Clean(text) != text {
		return ErrBadCorrection
	}
	_, err := change(ctx, w, bank, func() (struct{}, []persistence.Request, error) {
		requests, err := w.writer.CorrectFact(ctx, bank, id, readable)
		return struct{}{}, requests, err
	})
	return err
}

// change runs a change to a bank, and publishes its requests and outcomes.
func change[T any](ctx context.Context, w *Worker, bank string, do func() (T, []persistence.Request, error)) (result T, err error) {
	if err := memory.CheckBank(bank); err != nil {
		return result, err
	}
	result, requests, err := do()
	w.request(ctx, requests)
	w.committed.send()
	return result, err
}

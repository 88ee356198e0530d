package consumer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

// Backlog returns how many retain messages are not yet stored, and the stream
// sequence up to which all are.
func (w *Worker) Backlog(ctx context.Context) (waiting, storedThrough uint64, err error) {
	ctx, cancel := w.broker.briefly(ctx)
	defer cancel()
	var consumer jetstream.Consumer
	stream, err := w.broker.js.Stream(ctx, w.broker.retainStream())
	if err == nil {
		consumer, err = stream.Consumer(ctx, w.broker.names.Consumer("intake"))
	}
	if err != nil {
		return 0, 0, fmt.Errorf("ask NATS for the backlog: %w", err)
	}
	info := consumer.CachedInfo()
	waiting = info.NumPending + uint64(info.NumAckPending)
	// A consumer learns of a message a moment after its publisher has the ack.
	// A work queue that holds only retain events knows at once.
	if s := stream.CachedInfo(); w.broker.Source == "" && s.Config.Retention == jetstream.WorkQueuePolicy && len(s.Config.Subjects) == 1 {
		waiting = max(waiting, s.State.Msgs)
	}
	w.progress.note(info)
	return waiting, info.AckFloor.Stream, nil
}

// briefly bounds a request to NATS on a caller's behalf. The client applies its
// timeout only where there is no deadline, and a request that is lost with a
// node, or in an election, is never answered.
func (b *broker) briefly(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, b.js.Options().DefaultTimeout)
}

// now is the time on the broker's clock, which messages bear. No message that has been
// published is later.
func (b *broker) now(ctx context.Context) (time.Time, error) {
	ctx, cancel := b.briefly(ctx)
	defer cancel()
	stream, err := b.js.Stream(ctx, b.retainStream())
	if err != nil {
		return time.Time{}, fmt.Errorf("ask NATS what has been published: %w", err)
	}
	info := stream.CachedInfo()
	if info.State.LastTime.After(info.TimeStamp) {
		return info.State.LastTime, nil // stamped by an earlier leader, whose clock was ahead
	}
	return info.TimeStamp, nil
}

// Consolidate requests a bank's consolidation. Like any request, it does not
// cut a backoff short.
func (w *Worker) Consolidate(ctx context.Context, bank string) error {
	if err := memory.CheckBank(bank); err != nil {
		return err
	}
	return w.broker.request(ctx, persistence.Request{Kind: policy.Consolidate, Bank: bank})
}

// Flush ends the wait to batch for everything that a bank has been sent, through all
// stages. It cuts no retry short, and does not wait for the work to be done.
func (w *Worker) Flush(ctx context.Context, bank string) error {
	if err := memory.CheckBank(bank); err != nil {
		return err
	}
	published, err := w.broker.now(ctx)
	if err != nil {
		return err
	}
	requests, err := w.writer.Flush(ctx, bank, published)
	w.request(ctx, requests)
	return err
}

// Wake runs a bank's parked and failed operations now, or every bank's if none
// is named, and returns how many there are. An open breaker is probed at once.
func (w *Worker) Wake(ctx context.Context, bank string) (int, error) {
	woken, requests, err := w.writer.Wake(ctx, bank)
	w.request(ctx, requests)
	w.recheck()
	return woken, err
}

// Replay reopens tasks that were given up, which may cost money, and counts them by kind.
func (w *Worker) Replay(ctx context.Context, r persistence.Replay) (map[policy.Kind]int, error) {
	counts, requests, err := w.writer.Replay(ctx, r)
	w.request(ctx, requests)
	return counts, err
}

// SetPaused stops or resumes the whole fleet's model calls. Events are still stored.
func (w *Worker) SetPaused(ctx context.Context, paused bool) error {
	err := w.writer.SetPaused(ctx, paused)
	w.recheck()
	return err
}

// DefineMentalModel sets a bank's standing question of the given name.
func (w *Worker) DefineMentalModel(ctx context.Context, bank, name, question string) error {
	if err := memory.CheckBank(bank); err != nil {
		return err
	}
	requests, err := w.writer.DefineMentalModel(ctx, bank, name, question)
	w.request(ctx, requests)
	return err
}

// DeleteMentalModel removes a mental model, or returns [persistence.ErrNotFound].
func (w *Worker) DeleteMentalModel(ctx context.Context, bank, name string) error {
	if err := memory.CheckBank(bank); err != nil {
		return err
	}
	return w.writer.DeleteMentalModel(ctx, bank, name)
}

// ForgetBank erases a bank, along with what has been published for it and not yet stored.
func (w *Worker) ForgetBank(ctx context.Context, bank string) (persistence.Forgotten, error) {
	return w.forget(ctx, bank, "")
}

// ForgetDocument is [Worker.ForgetBank] for one document.
func (w *Worker) ForgetDocument(ctx context.Context, bank, document string) (persistence.Forgotten, error) {
	if document == "" {
		return persistence.Forgotten{}, errors.New("the document has no id")
	}
	return w.forget(ctx, bank, document)
}

func (w *Worker) forget(ctx context.Context, bank, document string) (persistence.Forgotten, error) {
	if err := memory.CheckBank(bank); err != nil {
		return persistence.Forgotten{}, err
	}
	cutoff, err := w.broker.now(ctx)
	if err != nil {
		return persistence.Forgotten{}, err
	}
	gone, requests, err := w.writer.Forget(ctx, bank, document, cutoff)
	w.request(ctx, requests)
	w.committed.send()
	return gone, err
}

package consumer

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/retaind/retaind/persistence"
)

// relayLinger lets outcomes gather, so that a busy worker relays them in batches.
const relayLinger = 25 * time.Millisecond

// relay publishes the outcomes in the outbox: this worker's as it commits them,
// and at every heartbeat those that a dead one left behind.
func (w *Worker) relay(ctx context.Context) {
	first := publishWindow
	for retry := newRetry(); sleep(ctx, w.broker.heartbeat(), w.committed) && sleep(ctx, relayLinger, nil); {
		if !w.gate.wait(ctx) {
			return
		}
		if err := w.relayAll(ctx, first); err == nil {
			retry, first = newRetry(), publishWindow
		} else if ctx.Err() == nil {
			// Plain subscribers also hear what the stream refuses, so the next try is with one outcome.
			first = 1
			w.log.Warn().Err(errors.Join(err, w.broker.outcomeStream(ctx), w.makeRoom(ctx, err))).Msg("can't publish outcomes; they are kept, and will be retried")
			retry.wait(ctx)
			w.committed.send()
		}
	}
}

// relayLast publishes the outcomes of a drain, which else would wait for the next worker.
func (w *Worker) relayLast(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if err := w.relayAll(ctx, publishWindow); err != nil {
		w.log.Warn().Err(err).Msg("can't publish the last outcomes; they are kept for the next worker")
	}
}

// relayAll empties the outbox, starting with a window of the given size.
func (w *Worker) relayAll(ctx context.Context, window int) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for ; ; window = publishWindow {
		n, err := w.writer.RelaySome(ctx, window, func(outcomes []persistence.Unsent) ([]bool, error) {
			return w.broker.publishOutcomes(ctx, outcomes)
		})
		if err != nil || n < window {
			return err
		}
	}
}

// publishOutcomes reports which outcomes the broker has stored, each with all its copies.
func (b *broker) publishOutcomes(ctx context.Context, outcomes []persistence.Unsent) (sent []bool, err error) {
	if !b.js.Conn().IsConnected() {
		return nil, nats.ErrDisconnected // or each retry would be buffered, and sent once NATS is back
	}
	var messages []*nats.Msg
	starts := []int{0}
	for i := range outcomes {
		messages = append(messages, b.outcomeMessages(outcomes[i:i+1])...)
		starts = append(starts, len(messages))
	}
	stored, err := b.publishTogether(ctx, messages)
	for i := range outcomes {
		sent = append(sent, !slices.Contains(stored[starts[i]:starts[i+1]], false))
	}
	return sent, err
}

// makeRoom follows a refusal by the stream. It frees what has been read there, and it bounds
// the outbox, by dropping the outcomes that the stream would have let expire by now.
func (w *Worker) makeRoom(ctx context.Context, cause error) error {
	if _, refused := errors.AsType[*jetstream.APIError](cause); !refused {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	keeps, freeErr := w.broker.freeOutcomes(ctx)
	if keeps == 0 {
		return freeErr
	}
	dropped, err := w.writer.DropUnsent(ctx, keeps)
	if dropped > 0 {
		w.log.Error().Int("outcomes", dropped).Msg("dropped outcomes that found no room in RETAIND_KEEP_OUTCOMES; raise RETAIND_OUTCOMES_MAX_BYTES")
	}
	return errors.Join(freeErr, err)
}

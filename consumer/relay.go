package consumer

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/retaind/retaind/persistence"
)

// relayLinger lets outcomes gather, so that a busy worker relays them in batches.
const relayLinger = 25 * time.Millisecond

// relay publishes the outcomes in the outbox: this worker's as it commits them,
// and at every heartbeat those that a dead one left behind.
func (w *Worker) relay(ctx context.Context) {
	for retry := newRetry(); sleep(ctx, w.broker.heartbeat(), w.committed) && sleep(ctx, relayLinger, nil); {
		if !w.gate.wait(ctx) {
			return
		}
		if err := w.relayAll(ctx); err == nil {
			retry = newRetry()
		} else if ctx.Err() == nil {
			w.log.Warn().Err(errors.Join(err, w.broker.outcomeStream(ctx))).Msg("can't publish outcomes; they are kept, and will be retried")
			retry.wait(ctx)
			w.committed.send()
		}
	}
}

// relayLast publishes the outcomes of a drain, which else would wait for the next worker.
func (w *Worker) relayLast(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if err := w.relayAll(ctx); err != nil {
		w.log.Warn().Err(err).Msg("can't publish the last outcomes; they are kept for the next worker")
	}
}

func (w *Worker) relayAll(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		n, err := w.writer.Relay(ctx, publishWindow, func(outcomes []persistence.Unsent) error {
			if !w.broker.js.Conn().IsConnected() {
				return nats.ErrDisconnected // or each retry would be buffered, and sent once NATS is back
			}
			return w.broker.publish(ctx, w.broker.outcomeMessages(outcomes))
		})
		if err != nil || n < publishWindow {
			return err
		}
	}
}

package consumer

import (
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
)

const (
	publishWindow  = 500
	publishTimeout = 5 * time.Second
)

// publish returns once the broker has stored all the messages. Beside an error,
// it may have stored any of them.
func (b *broker) publish(ctx context.Context, messages []*nats.Msg) error {
	for window := range slices.Chunk(messages, publishWindow) {
		if _, err := b.publishTogether(ctx, window); err != nil {
			return err
		}
	}
	return nil
}

// publishTogether reports which of the messages the broker has confirmed, and why not all.
func (b *broker) publishTogether(ctx context.Context, messages []*nats.Msg) (stored []bool, err error) {
	stored, acks := make([]bool, len(messages)), make([]jetstream.PubAckFuture, len(messages))
	for i, message := range messages {
		if acks[i], err = b.js.PublishMsgAsync(message); err != nil {
			return stored, err
		}
	}
	timeout := time.After(publishTimeout)
	for i, ack := range acks {
		select {
		case <-ack.Ok():
			stored[i] = true
		case err = <-ack.Err():
		case <-timeout:
			return stored, nats.ErrTimeout
		case <-ctx.Done():
			return stored, ctx.Err()
		}
	}
	return stored, err
}

func (b *broker) request(ctx context.Context, requests ...persistence.Request) error {
	messages := make([]*nats.Msg, len(requests))
	for i, r := range requests {
		messages[i] = &nats.Msg{Subject: b.names.Work() + string(r.Kind) + "." + memory.EncodeBank(r.Bank)}
	}
	return b.publish(ctx, messages)
}

// request publishes requests for operations that are committed, and reports
// whether it could. If not, they are safe: this worker sends them again, or
// else the sweep will.
func (w *Worker) request(ctx context.Context, requests []persistence.Request) bool {
	err := w.broker.request(context.WithoutCancel(ctx), requests...)
	if err != nil {
		w.log.Warn().Err(err).Int("requests", len(requests)).Msg("can't publish requests; they will be sent again")
		for _, r := range requests {
			select {
			case w.unsent <- r:
			default:
			}
		}
	}
	return err == nil
}

// mostUnsent bounds the requests that wait for NATS. The rest are left to the sweep.
const mostUnsent = 10_000

// resend publishes the requests that could not be, so that their work resumes as soon
// as NATS is back, and does not wait two leases for the sweep.
func (w *Worker) resend(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case first := <-w.unsent:
			requests := []persistence.Request{first}
			for len(requests) < publishWindow && len(w.unsent) > 0 {
				requests = append(requests, <-w.unsent)
			}
			for retry := newRetry(); retry.wait(ctx); {
				if w.broker.js.Conn().IsConnected() && w.broker.request(ctx, requests...) == nil {
					break
				}
			}
		}
	}
}

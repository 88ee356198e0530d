package consumer

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
)

const (
	intakeMessages = 2500
	intakeBytes    = 2 << 20
	// intakeEvents bounds a transaction, since one message may hold many.
	intakeEvents = 2500
	// intakeLinger lets a burst arrive, so that its events share a model call.
	intakeLinger  = 5 * time.Millisecond
	intakeTimeout = time.Minute
)

// intake stores retain messages, in order, pulling and parsing the next meanwhile.
func (w *Worker) intake(ctx context.Context) {
	batches := make(chan []jetstream.Msg)
	go func() {
		defer close(batches)
		w.pull(ctx, "intake", w.broker.intakeConsumer, func(consumer jetstream.Consumer) (got int, err error) {
			size := max(intakeBytes, int(w.broker.js.Conn().MaxPayload())+64<<10)
			err = fetch(ctx, consumer, intakeMessages, func(messages <-chan jetstream.Msg) { got = gather(messages, batches) }, jetstream.FetchMaxBytes(size))
			return got, err
		})
	}()
	type parsed struct {
		messages   []jetstream.Msg
		deliveries []persistence.Delivery
	}
	ready := make(chan parsed)
	go func() {
		defer close(ready)
		for batch := range batches {
			for len(batch) > 0 {
				messages, deliveries := w.parse(&batch)
				ready <- parsed{messages, deliveries}
			}
		}
	}()
	for p := range ready {
		w.keep(ctx, p.messages, p.deliveries)
	}
}

// gather passes messages on in batches, each with all that arrived while the reader was busy.
func gather(messages <-chan jetstream.Msg, batches chan<- []jetstream.Msg) (total int) {
	var batch []jetstream.Msg
	var ready chan<- []jetstream.Msg
	var linger <-chan time.Time
	for {
		select {
		case message, open := <-messages:
			if !open {
				if len(batch) > 0 {
					batches <- batch
				}
				return total
			}
			total++
			if batch = append(batch, message); len(batch) == 1 {
				linger = time.After(intakeLinger)
			}
		case <-linger:
			ready = batches
		case ready <- batch:
			batch, ready = nil, nil
		}
	}
}

// parse takes a transaction's worth of messages off the front of the batch.
func (w *Worker) parse(batch *[]jetstream.Msg) (messages []jetstream.Msg, deliveries []persistence.Delivery) {
	for events := 0; len(*batch) > 0 && events < intakeEvents; *batch = (*batch)[1:] {
		message := (*batch)[0]
		meta, err := message.Metadata()
		if err != nil {
			w.answered(err)
			continue
		}
		d := persistence.Delivery{Identity: identity(meta), Published: meta.Timestamp, Trace: traceparent(message.Headers())}
		d.Message = memory.Message{
			Bank: strings.TrimPrefix(message.Subject(), w.broker.Prefix), Header: message.Headers(), Body: message.Data(), Identity: d.Identity,
		}
		d.Parsed = memory.Parse(d.Message)
		events += len(d.Events) + len(d.Rejections)
		messages, deliveries = append(messages, message), append(deliveries, d)
	}
	return messages, deliveries
}

// keep stores the messages and acks them. Those that it can't store, it hands
// back, and it then waits for Postgres, which stops the pulling.
func (w *Worker) keep(ctx context.Context, messages []jetstream.Msg, deliveries []persistence.Delivery) {
	err := w.storeAndAck(ctx, messages, deliveries)
	switch {
	case err == nil:
	case errors.Is(err, persistence.ErrNotKept):
		w.log.Error().Err(err).Int("messages", len(messages)).Msg("can't copy stored events to NATS; they stay in the stream, and will be retried")
		for _, message := range messages {
			w.answered(message.NakWithDelay(w.policy.GuardDelay()))
		}
	case len(messages) > 1 && w.answers(ctx):
		for i := range messages { // so that one can't wedge the rest
			w.keep(ctx, messages[i:i+1], deliveries[i:i+1])
		}
	case persistence.IsDataError(err) && len(deliveries[0].Events) > 0 && len(messages) == 1:
		w.keep(ctx, messages, []persistence.Delivery{deliveries[0].Unstorable(persistence.Describe(err))})
	default:
		w.log.Error().Err(err).Int("messages", len(messages)).Msg("can't store events in Postgres; they stay in the stream, and will be retried")
		for _, message := range messages {
			w.answered(message.NakWithDelay(w.policy.GuardDelay()))
		}
		for retry := newRetry(); ctx.Err() == nil && !w.answers(ctx); {
			retry.wait(ctx)
		}
	}
}

// answers reports whether Postgres is there, and may be changed. A silent connection is no answer.
func (w *Worker) answers(ctx context.Context) bool {
	e, err := w.journal.epoch(ctx)
	return err == nil && e.Recovered
}

func (w *Worker) storeAndAck(ctx context.Context, messages []jetstream.Msg, deliveries []persistence.Delivery) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), intakeTimeout)
	defer cancel()
	end := w.traceIntake(ctx, deliveries)
	stored, err := w.writer.Intake(ctx, deliveries)
	end(err)
	w.request(ctx, stored.Requests)
	w.metrics.intake(stored)
	if err != nil {
		return err
	}
	for _, message := range messages {
		w.answered(message.Ack())
	}
	if stored.Rejected > 0 {
		w.committed.send()
	}
	w.log.Info().Int("messages", len(messages)).Int("events", stored.Events).
		Int("duplicates", stored.Duplicates).Int("rejected", stored.Rejected).Msg("intake")
	return nil
}

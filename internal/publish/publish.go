// Package publish puts retain messages on the stream, many at a time.
package publish

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.opentelemetry.io/otel/propagation"

	"github.com/retaind/retaind/memory"
)

const (
	windowMessages = 256
	windowBytes    = 4 << 20
	ackTimeout     = 30 * time.Second

	// errDuplicateInFlight is how a replicated stream answers a duplicate of a
	// message that it has not finished storing.
	errDuplicateInFlight jetstream.ErrorCode = 10158
)

// MessageID is the Nats-Msg-Id of an event. It covers the bank, because the
// broker compares these ids across all banks.
func MessageID(bank, id string) string {
	sum := sha256.Sum256([]byte(bank + "\x00" + id))
	return hex.EncodeToString(sum[:])
}

// A Window publishes without waiting for each acknowledgement. After any error
// but [nats.ErrMaxPayload], some of what was sent may be stored and some not.
// It is not safe for concurrent use.
type Window struct {
	js        jetstream.JetStream
	prefix    string
	unacked   []jetstream.PubAckFuture
	bytes     int
	mayResend bool // some of the unacked have an id
	sequence  uint64
}

// NewWindow returns an empty window. The prefix is the subject up to the bank.
func NewWindow(js jetstream.JetStream, prefix string) *Window {
	return &Window{js: js, prefix: prefix}
}

// Send publishes body, which states the given id, to a valid bank. It blocks
// while the window is full.
func (w *Window) Send(ctx context.Context, bank, id string, body []byte) error {
	return w.publish(ctx, bank, MessageID(bank, id), body)
}

// SendReplace is [Window.Send] for a body that replaces a document. It is stored
// after all that was sent before it, and before all that is sent after it.
func (w *Window) SendReplace(ctx context.Context, bank string, body []byte) error {
	return w.publish(ctx, bank, "", body)
}

// publish keeps a message with no messageID in its place. One with an id may be
// called a duplicate, and is then sent again behind later ones.
func (w *Window) publish(ctx context.Context, bank, messageID string, body []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if len(w.unacked) >= windowMessages || w.bytes >= windowBytes || messageID == "" && w.mayResend {
		if _, err := w.Flush(ctx); err != nil {
			return err
		}
	}
	msg := nats.NewMsg(w.prefix + memory.EncodeBank(bank))
	msg.Data = body
	if messageID != "" {
		msg.Header.Set(jetstream.MsgIDHeader, messageID)
		w.mayResend = true
	}
	trace := propagation.MapCarrier{} // HeaderCarrier would capitalize the names.
	propagation.TraceContext{}.Inject(ctx, trace)
	for name, value := range trace {
		msg.Header.Set(name, value)
	}
	return w.send(msg)
}

func (w *Window) send(msg *nats.Msg) error {
	future, err := w.js.PublishMsgAsync(msg, jetstream.WithStallWait(ackTimeout))
	if err != nil {
		return w.explain(err)
	}
	w.unacked = append(w.unacked, future)
	w.bytes += len(msg.Data)
	return nil
}

// Flush waits until the broker has all that was sent, and returns the highest
// stream sequence among it.
func (w *Window) Flush(ctx context.Context) (uint64, error) {
	timeout := time.NewTimer(ackTimeout)
	defer timeout.Stop()
	for len(w.unacked) > 0 {
		future := w.unacked[0]
		w.unacked = w.unacked[1:]
		duplicate := true
		select {
		case ack := <-future.Ok():
			duplicate, w.sequence = ack.Duplicate, max(w.sequence, ack.Sequence)
		case err := <-future.Err():
			if refusal, ok := errors.AsType[*jetstream.APIError](err); !ok || refusal.ErrorCode != errDuplicateInFlight {
				return 0, w.explain(err)
			}
		case <-timeout.C:
			return 0, w.explain(jetstream.ErrAsyncPublishTimeout)
		case <-ctx.Done():
			return 0, ctx.Err()
		}
		if duplicate {
			// Only Postgres may judge: the content may differ, or have been forgotten since.
			msg := future.Msg()
			msg.Header.Del(jetstream.MsgIDHeader)
			if err := w.send(msg); err != nil {
				return 0, err
			}
		}
		timeout.Reset(ackTimeout)
	}
	w.bytes, w.mayResend = 0, false
	return w.sequence, nil
}

func (w *Window) explain(err error) error {
	switch {
	case errors.Is(err, jetstream.ErrNoStreamResponse):
		return fmt.Errorf("no stream takes %s> (%w): start a worker, which creates it, or match its namespace and source prefix", w.prefix, err)
	case errors.Is(err, nats.ErrMaxPayload):
		return fmt.Errorf("the event is over the broker's max_payload of %d bytes (%w)", w.js.Conn().MaxPayload(), err)
	}
	return fmt.Errorf("publish to %s>: %w", w.prefix, err)
}

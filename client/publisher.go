package client

import (
	"cmp"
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
	// A publisher waits for the broker once this much is unacknowledged.
	windowMessages = 256
	windowBytes    = 4 << 20
	ackTimeout     = 30 * time.Second

	// errDuplicateInFlight is how a replicated stream answers a duplicate of a
	// message that it has not finished storing.
	errDuplicateInFlight jetstream.ErrorCode = 10158
)

// messageID is the Nats-Msg-Id of an event. It covers the bank, because the
// broker compares these ids across all banks.
func messageID(bank, id string) string {
	sum := sha256.Sum256([]byte(bank + "\x00" + id))
	return hex.EncodeToString(sum[:])
}

var errNoJetStream = errors.New("a Publisher needs a client with JetStream; Retain also works over HTTP")

// A Publisher sends message bodies that are already encoded, to any number of
// banks, without waiting for each acknowledgement. It is for bulk loads; other
// programs want [Client.Retain], which also checks each event.
//
// Nothing is known to be stored until [Publisher.Flush] returns. After any error
// but an invalid bank or [nats.ErrMaxPayload], some of what was sent may be stored
// and some not. A Publisher is not safe for concurrent use.
type Publisher struct {
	client    *Client
	unacked   []jetstream.PubAckFuture
	bytes     int
	mayResend bool // some of the unacked have an id
	sequence  uint64
}

// NewPublisher returns a publisher on the client's JetStream and subjects.
func (c *Client) NewPublisher() *Publisher {
	return &Publisher{client: c}
}

// Send publishes body to bank. The id is that of the body's first event. Send
// blocks while too many earlier messages are unacknowledged.
func (p *Publisher) Send(ctx context.Context, bank, id string, body []byte) error {
	return p.publish(ctx, bank, messageID(p.client.fullName(bank), id), body)
}

// SendReplace is [Publisher.Send] for a body that replaces a document. It is stored
// after all that was sent before it, and before all that is sent after it.
func (p *Publisher) SendReplace(ctx context.Context, bank string, body []byte) error {
	return p.publish(ctx, bank, "", body)
}

// publish keeps a message with no msgID in order. The broker may drop one that
// has a msgID as a duplicate, and Flush then sends it again behind later ones.
func (p *Publisher) publish(ctx context.Context, bank, msgID string, body []byte) error {
	if p.client.js == nil {
		return errNoJetStream
	}
	if err := cmp.Or(ctx.Err(), p.client.checkBank(bank)); err != nil {
		return err
	}
	if len(p.unacked) >= windowMessages || p.bytes >= windowBytes || msgID == "" && p.mayResend {
		if _, err := p.Flush(ctx); err != nil {
			return err
		}
	}
	msg := nats.NewMsg(p.client.subject(bank))
	msg.Data = body
	msg.Header.Set(memory.UnmappedHeader, "1")
	if msgID != "" {
		msg.Header.Set(jetstream.MsgIDHeader, msgID)
		p.mayResend = true
	}
	trace := propagation.MapCarrier{} // HeaderCarrier would capitalize the names.
	propagation.TraceContext{}.Inject(ctx, trace)
	for name, value := range trace {
		msg.Header.Set(name, value)
	}
	return p.send(msg)
}

func (p *Publisher) send(msg *nats.Msg) error {
	future, err := p.client.js.PublishMsgAsync(msg, jetstream.WithStallWait(ackTimeout))
	if err != nil {
		return p.explain(err)
	}
	p.unacked = append(p.unacked, future)
	p.bytes += len(msg.Data)
	return nil
}

// Flush waits until the broker has all that was sent, and returns the highest
// stream sequence among it.
func (p *Publisher) Flush(ctx context.Context) (uint64, error) {
	timeout := time.NewTimer(ackTimeout)
	defer timeout.Stop()
	for len(p.unacked) > 0 {
		future := p.unacked[0]
		p.unacked = p.unacked[1:]
		duplicate := true
		select {
		case ack := <-future.Ok():
			duplicate, p.sequence = ack.Duplicate, max(p.sequence, ack.Sequence)
		case err := <-future.Err():
			if refusal, ok := errors.AsType[*jetstream.APIError](err); !ok || refusal.ErrorCode != errDuplicateInFlight {
				return 0, p.explain(err)
			}
		case <-timeout.C:
			return 0, p.explain(jetstream.ErrAsyncPublishTimeout)
		case <-ctx.Done():
			return 0, ctx.Err()
		}
		if duplicate {
			// Only a worker can tell a true duplicate: the content may differ, or the
			// first copy may have been forgotten. Without an id the broker stores it.
			msg := future.Msg()
			msg.Header.Del(jetstream.MsgIDHeader)
			if err := p.send(msg); err != nil {
				return 0, err
			}
		}
		timeout.Reset(ackTimeout)
	}
	p.bytes, p.mayResend = 0, false
	return p.sequence, nil
}

func (p *Publisher) explain(err error) error {
	// The broker drops a message that it forbids, and tells only the connection.
	switch refusal := p.client.js.Conn().LastError(); {
	case errors.Is(err, jetstream.ErrAsyncPublishTimeout) && errors.Is(refusal, nats.ErrPermissionViolation):
		return fmt.Errorf("%w, after %w: a permission such as retain.acme.> needs the publisher to be given that tenant", err, refusal)
	case errors.Is(err, jetstream.ErrNoStreamResponse):
		return fmt.Errorf("no stream takes %s> (%w): start a worker, which creates it, or match its namespace and source prefix", p.client.prefix, err)
	case errors.Is(err, nats.ErrMaxPayload):
		return fmt.Errorf("the event is over the broker's max_payload of %d bytes (%w)", p.client.js.Conn().MaxPayload(), err)
	}
	return fmt.Errorf("publish to %s>: %w", p.client.prefix, err)
}

package client

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/retaind/retaind/memory"
)

// An Event is one thing to remember. Only Content is required.
type Event struct {
	// ID makes the event idempotent within its bank, for good. An event with
	// none is given a random one.
	ID      string `json:"id"`
	Content string `json:"content"`
	Role    string `json:"role,omitempty"`
	Name    string `json:"name,omitempty"`
	Context string `json:"context,omitempty"`
	// Time is when it was said. Zero means the time of publishing.
	Time     time.Time      `json:"timestamp,omitzero"`
	Tags     []string       `json:"tags,omitempty"`
	Metadata map[string]any `json:"metadata,omitempty"`
	// DocumentID names the document that Content appends to or, with the
	// UpdateMode "replace", takes the place of.
	DocumentID string `json:"document_id,omitempty"`
	UpdateMode string `json:"update_mode,omitempty"`
	// Flush ends the bank's wait to batch, for this event and all before it.
	Flush bool `json:"flush,omitempty"`
}

// A Receipt names what one call of [Client.Retain] published. It can be copied,
// but not saved and read back.
type Receipt struct {
	Bank string
	// IDs are those of the events, in their order.
	IDs []string

	bodies    map[[sha256.Size]byte]bool
	published time.Time
	sequence  uint64
}

// An EventError says why an event is not remembered.
type EventError struct {
	ID string
	// Cause is a stable code, such as "id_conflict" or "bad_output".
	Cause  string
	Detail string
}

func (e *EventError) Error() string {
	return fmt.Sprintf("event %q: %s: %s", e.ID, e.Cause, e.Detail)
}

// Retain publishes events to bank, and returns once the broker has them all. It
// passes on the trace in ctx. A client with no JetStream sends them to a worker, one
// by one, and tries again for a few seconds if it can't.
//
// If an event is invalid, none is published and the error is an [*EventError].
// After any other error some may have been published. Sending them all again
// under the receipt's IDs is safe.
func (c *Client) Retain(ctx context.Context, bank string, events ...Event) (Receipt, error) {
	if err := c.checkBank(bank); err != nil {
		return Receipt{}, err
	}
	receipt := Receipt{Bank: bank, bodies: map[[sha256.Size]byte]bool{}, published: time.Now()}
	messages := make([]message, len(events))
	for i, event := range events {
		m, err := encode(bank, event)
		if err != nil {
			return Receipt{}, err
		}
		if limit := c.maxPayload(); limit > 0 && int64(len(m.body))+headerBytes > limit {
			return Receipt{}, &EventError{m.id, "over_limit", fmt.Sprintf("the event with its headers is over the broker's max_payload of %d bytes", limit)}
		}
		messages[i], receipt.IDs = m, append(receipt.IDs, m.id)
		receipt.bodies[sha256.Sum256(m.body)] = true
	}
	var err error
	if c.js == nil {
		receipt.sequence, err = c.post(ctx, bank, messages)
		return receipt, err
	}
	publisher := c.NewPublisher()
	for _, m := range messages {
		if m.replaces {
			err = publisher.SendReplace(ctx, bank, m.body)
		} else {
			err = publisher.Send(ctx, bank, m.id, m.body)
		}
		if err != nil {
			return receipt, err
		}
	}
	receipt.sequence, err = publisher.Flush(ctx)
	return receipt, err
}

// maxPayload is zero if the broker's limit is unknown, as it is until the first connection.
func (c *Client) maxPayload() int64 {
	if c.js == nil {
		return 0
	}
	return c.js.Conn().MaxPayload()
}

// headerBytes is room for a message's id and trace.
const headerBytes = 1 << 10

type message struct {
	id       string
	body     []byte
	replaces bool
}

// encode gives an event an id if it has none, encodes it, and checks it as a worker will.
func encode(bank string, event Event) (message, error) {
	if event.ID == "" {
		event.ID = rand.Text()
	}
	body, err := json.Marshal(event)
	if err != nil {
		return message{}, &EventError{event.ID, "invalid_field", err.Error()}
	}
	parsed := memory.Parse(memory.Message{Bank: memory.EncodeBank(bank), Body: body})
	if len(parsed.Rejections) > 0 {
		return message{}, &EventError{event.ID, parsed.Rejections[0].Cause, parsed.Rejections[0].Detail}
	}
	if parsed.Events[0].ID != event.ID {
		return message{}, &EventError{event.ID, "invalid_field", "id must be UTF-8 without NUL, and not blank"}
	}
	return message{event.ID, body, parsed.Events[0].Version > 0}, nil
}

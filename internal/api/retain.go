package api

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
)

const publishTimeout = 10 * time.Second

// retain publishes the body as any publisher would, so that intake stays the
// only way in. Postgres is not needed for it.
func (s *server) retain(r *request) (any, error) {
	conn := s.JetStream.Conn()
	if !conn.IsConnected() {
		return nil, errNoNATS
	}
	body, err := r.body(conn.MaxPayload())
	if err != nil {
		return nil, err
	}
	token := memory.EncodeBank(r.bank)
	msg := &nats.Msg{Subject: s.RetainPrefix + token, Header: eventHeaders(r), Data: body}
	if r.err != nil {
		return nil, r.err
	}
	// Events with no id get one that is derived from this message id, both here and in
	// intake. It is random so that NATS drops only a resend of this very message. If it
	// came from the event's id, NATS would silently drop a conflicting event, or one that
	// is sent again after its bank was forgotten.
	messageID := "http-" + strings.ToLower(rand.Text())
	msg.Header.Set(jetstream.MsgIDHeader, messageID)

	parsed := memory.Parse(memory.Message{Bank: token, Header: msg.Header, Body: body})
	if len(parsed.Events) == 0 && len(parsed.Rejections) > 0 {
		first := parsed.Rejections[0]
		return nil, refuse(http.StatusBadRequest, first.Cause, "%s", first.Detail)
	}
	answer := view.Retained{IDs: []string{}, Rejected: []view.Rejected{}}
	for _, event := range parsed.Events {
		answer.IDs = append(answer.IDs, event.ID)
	}
	for _, rejection := range parsed.Rejections {
		answer.Rejected = append(answer.Rejected, view.Rejected{ID: rejection.ID, Cause: rejection.Cause, Error: rejection.Detail})
	}
	if !slices.ContainsFunc(parsed.Events, func(e memory.Event) bool { return strings.HasPrefix(e.ID, messageID) }) && len(parsed.Rejections) == 0 {
		// No event takes its id from the message id here, and with one, the same list sent
		// again would count as a new version of its document.
		msg.Header.Del(jetstream.MsgIDHeader)
	}

	ctx, cancel := context.WithTimeout(r.Context(), publishTimeout)
	defer cancel()
	ack, err := s.JetStream.PublishMsg(ctx, msg)
	if err != nil {
		return nil, unpublished(err)
	}
	answer.Sequence = ack.Sequence
	return answer, nil
}

// eventHeaders picks the headers that describe the event: its type, its trace and its
// CloudEvents attributes. Credentials and NATS's own headers are left out. It turns
// RETAIND_SOURCE_MAP off, which could take the body to a bank that the caller's key does not open.
func eventHeaders(r *request) nats.Header {
	header := nats.Header{memory.UnmappedHeader: {"1"}}
	for name, values := range r.Header {
		switch lower := strings.ToLower(name); {
		case lower == "content-type":
			header.Set(name, values[0])
		case lower == "traceparent", lower == "tracestate", strings.HasPrefix(lower, "ce-"):
			r.checkText(lower, values[0])
			header.Set(lower, values[0])
		}
	}
	return header
}

func unpublished(err error) *refusal {
	const messageTooLarge jetstream.ErrorCode = 10054
	broker, answered := errors.AsType[*jetstream.APIError](err)
	switch {
	case errors.Is(err, nats.ErrMaxPayload), answered && broker.ErrorCode == messageTooLarge:
		return refuse(http.StatusRequestEntityTooLarge, "too_large", "the message is larger than NATS takes: send less at a time")
	case answered:
		return refuse(http.StatusServiceUnavailable, "unavailable", "NATS refused the message (%s): make room in the stream, then send it again", broker.Description)
	default:
		return refuse(http.StatusServiceUnavailable, "unavailable", "NATS did not confirm the message (%v): send it again; repeats are dropped", err)
	}
}

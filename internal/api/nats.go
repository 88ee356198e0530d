package api

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"

	"github.com/retaind/retaind/internal/auth"
	"github.com/retaind/retaind/internal/browse"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
)

// A worker answers so many requests from NATS at once, and keeps so many more waiting on each
// subject. It drops those beyond that.
const (
	natsAnswering    = 16
	natsWaiting      = 1000
	natsWaitingBytes = 8 << 20
)

// A natsService answers requests on NATS. The broker has checked their subjects against the
// sender's permissions, so a request may read the bank that its subject names, and no more.
type natsService struct {
	conn    *nats.Conn
	router  func() http.Handler
	slots   *semaphore.Weighted
	rareLog zerolog.Logger
}

// ServeNATS answers recall and context by request and reply, until stop is called.
func ServeNATS(c Config) (stop func(), _ error) {
	n := &natsService{
		conn: c.JetStream.Conn(), router: sync.OnceValue((&server{Config: c, read: browse.New(c.Store)}).router),
		slots: semaphore.NewWeighted(natsAnswering), rareLog: c.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute}),
	}
	service, err := micro.AddService(n.conn, micro.Config{Name: "retaind", Version: "1.0.0", Description: "Long-term memory for AI agents"})
	if err != nil {
		return nil, fmt.Errorf("answer requests on NATS: %w", err)
	}
	ctx, abandon := context.WithCancel(context.Background())
	stop = func() {
		defer abandon()
		_ = service.Stop() // It fails only if the connection is lost, which ends the requests too.
		drain, cancel := context.WithTimeout(ctx, drainTimeout)
		defer cancel()
		if n.conn.IsConnected() {
			_ = n.conn.FlushTimeout(probeTimeout) // Those that were on their way have then arrived.
		}
		_ = n.slots.Acquire(drain, natsAnswering)
	}
	for _, name := range []string{"recall", "context"} {
		prefix := c.Namespace.API() + name + "."
		if err := service.AddEndpoint(name, n.handler(ctx, prefix, "/"+name),
			micro.WithEndpointSubject(prefix+">"), micro.WithEndpointPendingLimits(natsWaiting, natsWaitingBytes)); err != nil {
			stop()
			return nil, fmt.Errorf("answer requests on %s>: %w", prefix, err)
		}
	}
	_ = n.conn.FlushTimeout(probeTimeout) // If NATS is away, it hears of the subscriptions when it is back.
	return stop, nil
}

// isInbox reports whether a reply subject is one that only the asker reads. The broker does
// not check a reply subject, and the worker may publish to every bank and to its own streams.
// So one that answered anywhere would write there on behalf of anyone who may read.
func isInbox(subject string) bool {
	const fromAnotherAccount = "_R_."
	return strings.HasPrefix(subject, "_INBOX") || strings.HasPrefix(subject, fromAnotherAccount)
}

func (n *natsService) handler(ctx context.Context, prefix, route string) micro.HandlerFunc {
	return func(request micro.Request) {
		if !isInbox(request.Reply()) {
			n.rareLog.Warn().Msg("ignored a request on NATS, because its reply subject does not start with _INBOX")
			return
		}
		if n.slots.Acquire(ctx, 1) != nil {
			return
		}
		// micro calls a handler for one request at a time, and reads the request when it returns.
		// So the answer is made apart from it, and published directly.
		token, body, inbox := strings.TrimPrefix(request.Subject(), prefix), request.Data(), request.Reply()
		go func() {
			defer n.slots.Release(1)
			status, answer := n.answer(ctx, token, route, body)
			reply := &nats.Msg{Subject: inbox, Data: answer}
			if status != http.StatusOK {
				reply.Header = nats.Header{micro.ErrorCodeHeader: {strconv.Itoa(status)}, micro.ErrorHeader: {http.StatusText(status)}}
			}
			if err := n.conn.PublishMsg(reply); err != nil && ctx.Err() == nil {
				n.rareLog.Warn().Err(err).Msg("can't reply to a request on NATS")
			}
		}()
	}
}

func (n *natsService) answer(ctx context.Context, token, route string, body []byte) (status int, answer []byte) {
	defer func() { // As under an HTTP server, a panic ends only its request.
		if value := recover(); value != nil {
			n.rareLog.Error().Str("route", route).Msgf("a request on NATS panicked with a %T", value)
			status, answer = refuse(http.StatusInternalServerError, "internal", "the request failed: the worker's log says why").encoded()
		}
	}()
	bank, err := memory.DecodeBank(token)
	if err != nil {
		return invalid("%v", err).encoded()
	}
	reader := auth.Caller{Scope: view.Scope{Bank: bank}, Access: auth.Read}
	status, answer = routesOf(n.router(), bank)(auth.WithCaller(ctx, reader), http.MethodPost, route, body)
	if limit := n.conn.MaxPayload(); int64(len(answer)) > limit {
		return refuse(http.StatusRequestEntityTooLarge, "too_large", "the answer is over NATS's max_payload of %d bytes: lower limit or max_tokens", limit).encoded()
	}
	return status, answer
}

func (e *refusal) encoded() (status int, body []byte) {
	answer := httptest.NewRecorder()
	e.write(answer)
	return answer.Code, answer.Body.Bytes()
}

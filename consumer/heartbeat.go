package consumer

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/retaind/retaind/persistence"
)

// A heartbeat keeps a message, if there is one, from being redelivered and, once it has a round,
// keeps that round's lease.
type heartbeat struct {
	round  atomic.Pointer[persistence.Round]
	ctx    context.Context
	cancel context.CancelFunc
	done   chan struct{}
}

func (w *Worker) startHeartbeat(ctx context.Context, message jetstream.Msg) *heartbeat {
	h := &heartbeat{done: make(chan struct{})}
	h.ctx, h.cancel = context.WithCancel(ctx)
	go func() {
		defer close(h.done)
		for sleep(h.ctx, w.broker.heartbeat(), nil) {
			if message != nil {
				w.answered(message.InProgress())
			}
			if round := h.round.Load(); round != nil && errors.Is(w.renew(h.ctx, round), persistence.ErrFenced) {
				h.cancel()
			}
		}
	}()
	return h
}

// renew may fail without harm: the lease then runs out, and the fence decides.
// It outlives ctx because cancelling a statement costs its connection.
func (w *Worker) renew(ctx context.Context, round *persistence.Round) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), w.broker.ackWait())
	defer cancel()
	return w.writer.Renew(ctx, round)
}

// hold starts renewing the round's lease. The context ends if it is fenced off.
func (h *heartbeat) hold(round *persistence.Round) context.Context {
	h.round.Store(round)
	return h.ctx
}

// stop returns once no further beat can be sent.
func (h *heartbeat) stop() {
	h.cancel()
	<-h.done
}

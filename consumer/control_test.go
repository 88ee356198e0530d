package consumer_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/retaind/retaind/consumer"
)

func TestARequestThatNATSLostDoesNotUseUpTheCallersDeadline(t *testing.T) {
	r := newRig(t)
	must(r.js.Conn().SubscribeSync("silent.>"))(t)
	r.config.JetStream = must(jetstream.NewWithAPIPrefix(r.js.Conn(), "silent", jetstream.WithDefaultTimeout(20*time.Millisecond)))(t)
	w := must(consumer.New(r.config))(t)
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()

	_, _, backlogErr := w.Backlog(ctx)
	_, forgetErr := w.ForgetBank(ctx, "ana")
	if !errors.Is(backlogErr, context.DeadlineExceeded) || !errors.Is(forgetErr, context.DeadlineExceeded) || ctx.Err() != nil {
		t.Errorf("Backlog gave %v and Forget %v, and the caller's context is left with %v", backlogErr, forgetErr, ctx.Err())
	}
}

package consumer

import (
	"context"
	"math/rand/v2"
	"time"
)

// A signal wakes one loop. Signals that come while it is busy count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// sleep waits for d, or for the signal, and reports whether ctx is still live.
func sleep(ctx context.Context, d time.Duration, early signal) bool {
	select {
	case <-ctx.Done():
	case <-early:
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// A retry spaces out the tries of a loop that is waiting for Postgres or NATS. It has nothing to
// do with the retries of work, which are package policy's.
type retry struct{ next, most time.Duration }

func newRetry() *retry { return &retry{50 * time.Millisecond, 3 * time.Second} }

func (r *retry) wait(ctx context.Context) bool {
	d := r.next/2 + rand.N(r.next/2)
	r.next = min(2*r.next, r.most)
	return sleep(ctx, d, nil)
}

package persistence

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// stepTimeout bounds one transaction of a round, so that a connection that
// has gone silent can't hold up the rounds queued behind it.
const stepTimeout = 30 * time.Second

// A group lets concurrent rounds share a transaction. It never waits for
// company: those that arrive during one transaction make up the next.
type group[T any] struct {
	// run must be safe to repeat for items whose transaction was rolled back.
	run func(ctx context.Context, p pace, items []T) error

	mu      sync.Mutex
	next    *cohort[T]
	running bool
}

type cohort[T any] struct {
	items []T
	err   error
	done  chan struct{}
}

// do runs item and waits for it, even if ctx is cancelled: a caller that left
// early could not know what was committed in its name.
func (g *group[T]) do(ctx context.Context, item T) error {
	ctx = context.WithoutCancel(ctx)
	g.mu.Lock()
	if g.next == nil {
		g.next = &cohort[T]{done: make(chan struct{})}
	}
	c := g.next
	c.items = append(c.items, item)
	if !g.running {
		g.running = true
		go g.drain(ctx)
	}
	g.mu.Unlock()

	<-c.done
	if refusal, ok := errors.AsType[*pgconn.PgError](c.err); ok && refusal.SeverityUnlocalized == "ERROR" {
		// Rolled back, perhaps for another's bad row or locked bank.
		return g.attempt(ctx, keyed, []T{item})
	}
	return c.err
}

func (g *group[T]) drain(ctx context.Context) {
	for {
		g.mu.Lock()
		c := g.next
		g.next, g.running = nil, c != nil
		g.mu.Unlock()
		if c == nil {
			return
		}
		c.err = g.attempt(ctx, shared, c.items)
		close(c.done)
	}
}

func (g *group[T]) attempt(ctx context.Context, p pace, items []T) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	return g.run(ctx, p, items)
}

package pg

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

// A Group lets concurrent callers share a transaction. It adds no delay: the
// items that arrive during one transaction make up the next.
type Group[T any] struct {
	// Run must be safe to repeat for items whose transaction was rolled back.
	Run func(ctx context.Context, mode Mode, items []T) error

	mu      sync.Mutex
	next    *cohort[T]
	running bool
}

type cohort[T any] struct {
	items []T
	err   error
	done  chan struct{}
}

// Do runs item and waits for it, even if ctx is cancelled: a caller that left
// early could not know what was committed in its name.
func (g *Group[T]) Do(ctx context.Context, item T) error {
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
		// It was rolled back, perhaps for another item's bad row or locked bank, so try this one alone.
		return g.attempt(ctx, Keyed, []T{item})
	}
	return c.err
}

func (g *Group[T]) drain(ctx context.Context) {
	for {
		g.mu.Lock()
		c := g.next
		g.next, g.running = nil, c != nil
		g.mu.Unlock()
		if c == nil {
			return
		}
		c.err = g.attempt(ctx, Shared, c.items)
		close(c.done)
	}
}

func (g *Group[T]) attempt(ctx context.Context, mode Mode, items []T) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	return g.Run(ctx, mode, items)
}

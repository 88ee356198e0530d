package consumer

import (
	"context"
	"sync"

	"github.com/retaind/retaind/policy"
)

// A gate is this worker's latest view of the fleet, which decides whether it
// pulls work. It only saves effort: admission has the last word on every call.
type gate struct {
	// recheck asks for the view to be read again now.
	recheck signal

	mu        sync.Mutex
	fleet     policy.Fleet
	reachable bool // Postgres
	changed   chan struct{}
}

func newGate() *gate { return &gate{recheck: newSignal(), changed: make(chan struct{})} }

// set takes in what a round saw. A round's view may be stale, so it can close
// the gate, and only a fresh look opens it.
func (g *gate) set(f policy.Fleet) {
	if f.Ready() {
		return
	}
	g.mu.Lock()
	g.fleet = f
	g.mu.Unlock()
	g.recheck.send()
}

// look takes in a fresh reading.
func (g *gate) look(f policy.Fleet, reachable bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.fleet, g.reachable = f, reachable
	close(g.changed)
	g.changed = make(chan struct{})
}

func (g *gate) open(model bool) (bool, <-chan struct{}) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.reachable && (!model || g.fleet.Ready()), g.changed
}

// wait returns once work may be pulled, for the model or not, or false if ctx ends.
func (g *gate) wait(ctx context.Context, model bool) bool {
	for ctx.Err() == nil {
		open, changed := g.open(model)
		if open {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return false
}

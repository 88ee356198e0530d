package consumer

import (
	"context"
	"sync"

	"github.com/retaind/retaind/policy"
)

// A gate is this worker's latest view of the fleet, which decides whether it pulls work,
// and for which provider. It only saves effort: admission has the last word on every call.
type gate struct {
	mu        sync.Mutex
	views     map[*provider]policy.Fleet
	reachable bool // Postgres
	changed   chan struct{}
}

func newGate() *gate { return &gate{views: map[*provider]policy.Fleet{}, changed: make(chan struct{})} }

// set takes in what a round saw. A round's view may be stale, so it can close
// the gate, and only a fresh look opens it.
func (g *gate) set(p *provider, f policy.Fleet) {
	if f.Ready() {
		return
	}
	g.mu.Lock()
	g.views[p] = f
	g.mu.Unlock()
	p.recheck.send()
}

// look takes in a fresh reading.
func (g *gate) look(p *provider, f policy.Fleet, reachable bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.views[p], g.reachable = f, reachable
	close(g.changed)
	g.changed = make(chan struct{})
}

// choose returns the provider to call, and whether it is ready. With none, it reports
// only whether Postgres is there.
func (g *gate) choose(providers ...*provider) (*provider, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(providers) == 0 {
		return nil, g.reachable
	}
	views := make([]policy.Fleet, len(providers))
	for i, p := range providers {
		views[i] = g.views[p]
	}
	i, ready := policy.Choose(views)
	return providers[i], g.reachable && ready
}

// open reports whether work may be pulled for the providers.
func (g *gate) open(providers ...*provider) bool {
	_, ready := g.choose(providers...)
	return ready
}

// wait returns once the gate is open, or false if ctx ends.
func (g *gate) wait(ctx context.Context, providers ...*provider) bool {
	for ctx.Err() == nil {
		g.mu.Lock()
		changed := g.changed
		g.mu.Unlock()
		if g.open(providers...) {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return false
}

//go:build integration && unix

package faults

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/memory"
)

var poisons = []sim.Poison{
	{Marker: string(junk), Purpose: memory.Extract, Fault: sim.Junk},
	{Marker: string(garbled), Purpose: memory.Extract, Fault: sim.InventedIDs},
	{Marker: string(banned), Purpose: memory.Extract, Fault: sim.Refused},
	{Marker: string(cursed), Purpose: memory.Extract, Fault: sim.ServerError},
	{Marker: string(bitter), Purpose: memory.Consolidate, Fault: sim.Junk},
}

// A provider is the simulator, with a log that has no limit and says which
// worker called. It seals each fact with its call's number, so that a stored
// fact tells which answer was committed.
type provider struct {
	server *httptest.Server
	closed chan struct{}
	// consolidated counts the facts that have had a good answer.
	consolidated atomic.Int64

	mu       sync.Mutex
	calls    []call
	mischief func(call) sim.Fault
	traps    map[bait]chan catch
}

// A bait picks the calls of one task for one event.
type bait struct {
	task  memory.Purpose
	event int
}

// A catch is a call whose answer is held back until release.
type catch struct {
	call
	release func()
}

func newProvider(t *testing.T) *provider {
	p := &provider{closed: make(chan struct{}), traps: map[bait]chan catch{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{worker}/v1/{endpoint...}", p.serve)
	p.server = httptest.NewServer(mux)
	t.Cleanup(func() {
		close(p.closed)
		p.server.Close()
	})
	return p
}

// misbehave lets pick choose each call's fault, or with nil ends that.
func (p *provider) misbehave(pick func(call) sim.Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mischief = pick
}

// trap catches the calls for a bait that are about to be answered well, until disarm.
func (p *provider) trap(b bait) (caught <-chan catch, disarm func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	trap := make(chan catch, 16)
	p.traps[b] = trap
	return trap, func() { p.disarm(func(other bait) bool { return other == b }) }
}

// disarm removes traps, and releases the calls in them that nobody has taken.
func (p *provider) disarm(which func(bait) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for b, trap := range p.traps {
		if which(b) {
			delete(p.traps, b)
			for len(trap) > 0 {
				(<-trap).release()
			}
		}
	}
}

func (p *provider) log() []call {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.calls)
}

func (p *provider) serve(w http.ResponseWriter, r *http.Request) {
	c, prompt, body, err := readCall(r)
	if err != nil {
		panic(http.ErrAbortHandler) // its worker died halfway through sending it
	}
	config := sim.Config{Latency: 15 * time.Millisecond, RetryAfter: 300 * time.Millisecond, Poisons: poisons, Dimensions: 1, Record: true}
	p.mu.Lock()
	if c.number, c.from = len(p.calls), time.Now(); p.mischief != nil {
		config.Fault = p.mischief(c)
	}
	c.to = c.from
	p.calls = append(p.calls, c)
	p.mu.Unlock()

	simulator, answer := sim.New(config), httptest.NewRecorder()
	func() {
		defer func() { // the simulator drops a connection by panicking
			for _, seen := range simulator.Calls() {
				c.fault, c.tokens = seen.Fault, seen.Usage.Total()
			}
			c.to, c.abandoned = time.Now(), r.Context().Err() != nil
			p.mu.Lock()
			defer p.mu.Unlock()
			p.calls[c.number] = c
		}()
		inner := r.Clone(r.Context())
		inner.URL.Path, inner.Body = "/v1/"+r.PathValue("endpoint"), io.NopCloser(bytes.NewReader(body))
		simulator.ServeHTTP(answer, inner)
		if simulator.Stats().Faults == 0 {
			p.hold(c, r)
		}
	}()
	if c.task == memory.Consolidate && c.answered() {
		p.consolidated.Add(int64(len(c.events)))
	}
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = w.Write(rewrite(c, prompt, answer.Body.Bytes()))
}

// hold returns once the traps for the call's events, if any, have let it go.
func (p *provider) hold(c call, r *http.Request) {
	for _, event := range c.events {
		released := make(chan struct{})
		p.mu.Lock()
		select {
		case p.traps[bait{c.task, event}] <- catch{c, sync.OnceFunc(func() { close(released) })}:
		default:
			close(released)
		}
		p.mu.Unlock()
		select {
		case <-released:
		case <-r.Context().Done():
		case <-p.closed:
		}
	}
}

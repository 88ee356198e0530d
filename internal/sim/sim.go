package sim

import (
	"cmp"
	"context"
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/retaind/retaind/memory"
)

// A Call is one request, as the simulator saw it.
type Call struct {
	// End is zero while the call is in flight.
	Start, End time.Time
	Purpose    memory.Purpose
	// Model and APIKey are those of the request.
	Model, APIKey string
	// Prompt has positions for ids. The texts to embed are its Chunks.
	Prompt memory.Prompt
	// Fault is empty if the call was answered well.
	Fault Fault
	// Abandoned is set if the client left before the response.
	Abandoned bool
	// Usage is what a provider would bill.
	Usage memory.Usage
}

// Mentions reports whether text is in one of the call's chunks or new facts,
// or in its question. Observations and background, which only come along, don't count.
func (c Call) Mentions(text string) bool {
	return strings.Contains(c.Prompt.Question, text) ||
		slices.ContainsFunc(c.Prompt.Chunks, func(c memory.Chunk) bool { return strings.Contains(c.Text, text) }) ||
		slices.ContainsFunc(c.Prompt.Facts, func(f memory.Fact) bool { return strings.Contains(f.Text, text) })
}

// Shows reports whether text is anywhere in the call, even in an observation or in
// the background.
func (c Call) Shows(text string) bool {
	return c.Mentions(text) ||
		slices.ContainsFunc(c.Prompt.Background, func(c memory.Chunk) bool { return strings.Contains(c.Text, text) }) ||
		slices.ContainsFunc(c.Prompt.Observations, func(o memory.Observation) bool { return strings.Contains(o.Text, text) })
}

// Stats are totals since New. They are kept whether or not calls are recorded.
type Stats struct {
	Calls    int   `json:"calls"`
	Faults   int   `json:"faults"`
	InFlight int   `json:"in_flight"`
	Peak     int   `json:"peak_in_flight"`
	Tokens   int64 `json:"tokens"`
}

const (
	maxRecorded     = 100_000
	maxRequestBytes = 16 << 20
)

// A Server is the simulator's [http.Handler]. Its base URL ends in /v1.
type Server struct {
	mux *http.ServeMux

	mu      sync.Mutex
	config  Config
	since   time.Time
	hits    int
	random  *rand.Rand
	changed chan struct{} // closed by Set
	stats   Stats
	calls   []*Call
}

// New returns a simulator that behaves as c says.
func New(c Config) *Server {
	s := &Server{mux: http.NewServeMux(), changed: make(chan struct{})}
	s.mux.HandleFunc("POST /v1/chat/completions", s.chat)
	s.mux.HandleFunc("POST /v1/embeddings", s.embeddings)
	s.mux.HandleFunc("PUT /sim", s.control)
	s.mux.HandleFunc("GET /sim", s.report)
	s.Set(c)
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxRequestBytes)
	s.mux.ServeHTTP(w, r)
}

// Set replaces the configuration for calls to come, and drops those that hang.
// Recording, once on, stays on.
func (s *Server) Set(c Config) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.Record = c.Record || s.config.Record
	s.config, s.since, s.hits = c, time.Now(), 0
	s.random = rand.New(rand.NewPCG(c.Seed, 0))
	close(s.changed)
	s.changed = make(chan struct{})
}

// Calls returns the recorded calls in order of arrival, with those in flight.
func (s *Server) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	calls := make([]Call, len(s.calls))
	for i, c := range s.calls {
		calls[i] = *c
	}
	return calls
}

// Stats returns the totals.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stats
}

// An answerer gives the body and usage of a 200 response, with the fault applied.
type answerer func(Fault, Config) (body any, usage memory.Usage)

// serve takes a call through its latency and its fault.
func (s *Server) serve(w http.ResponseWriter, r *http.Request, model string, p memory.Prompt, promptTokens int64, answer answerer) {
	call := &Call{Purpose: p.Purpose(), Model: model, APIKey: strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), Prompt: p}
	config, changed := s.begin(call, promptTokens)
	status, body := providerError(call.Fault)
	var usage memory.Usage
	if status == http.StatusOK && call.Fault != Reset && call.Fault != Hang {
		body, usage = answer(call.Fault, config)
	}
	wait(r.Context(), config.Latency)
	if call.Fault == Hang {
		select {
		case <-r.Context().Done():
		case <-changed:
		}
	}
	// Before the response, so that a client that has it finds the call ended.
	s.end(call, usage, r.Context().Err() != nil)
	if body == nil || r.Context().Err() != nil {
		panic(http.ErrAbortHandler) // how a handler drops its connection
	}
	if call.Fault == Throttled || call.Fault == Unavailable && config.RetryAfter > 0 {
		setRetryAfter(w.Header(), cmp.Or(config.RetryAfter, time.Second))
	}
	respond(w, status, body)
}

func (s *Server) begin(call *Call, promptTokens int64) (Config, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	call.Start, call.Fault = time.Now(), s.pickFault(call, promptTokens)
	s.stats.Calls++
	s.stats.InFlight++
	s.stats.Peak = max(s.stats.Peak, s.stats.InFlight)
	if call.Fault != "" {
		s.stats.Faults++
	}
	if s.config.Record {
		s.calls = append(s.calls[max(len(s.calls)+1-maxRecorded, 0):], call)
	}
	return s.config, s.changed
}

func (s *Server) pickFault(call *Call, promptTokens int64) Fault {
	c := s.config
	if c.APIKey != "" && call.APIKey != c.APIKey {
		return BadKey
	}
	active := c.Fault != "" && (c.For == 0 || time.Since(s.since) < c.For) && (c.Count == 0 || s.hits < c.Count)
	if active && (len(c.Purposes) == 0 || slices.Contains(c.Purposes, call.Purpose)) && (c.Rate == 0 || s.random.Float64() < c.Rate) {
		s.hits++
		return c.Fault
	}
	if c.ContextTokens > 0 && call.Purpose != Embed && promptTokens > int64(c.ContextTokens) {
		return TooLarge
	}
	for _, p := range c.Poisons {
		if (p.Purpose == "" || p.Purpose == call.Purpose) && (call.Mentions(p.Marker) || p.Anywhere && call.Shows(p.Marker)) {
			return cmp.Or(p.Fault, Junk)
		}
	}
	return ""
}

func (s *Server) end(call *Call, usage memory.Usage, abandoned bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	call.End, call.Usage, call.Abandoned = time.Now(), usage, abandoned
	s.stats.InFlight--
	s.stats.Tokens += usage.Total()
}

func wait(ctx context.Context, d time.Duration) {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
}

func respond(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client has left
}

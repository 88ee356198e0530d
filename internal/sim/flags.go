package sim

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"

	"github.com/retaind/retaind/memory"
)

// Flags returns the flags that fill c. The control route takes the same names.
func (c *Config) Flags() *flag.FlagSet {
	fs := flag.NewFlagSet("sim", flag.ContinueOnError)
	fs.DurationVar(&c.Latency, "latency", 0, "delay before every response")
	fs.StringVar((*string)(&c.Fault), "fault", "", fmt.Sprintf("fail calls with a `kind` of %v", Faults))
	fs.Func("task", fmt.Sprintf("limit the fault to a `task` of %v (repeatable)", purposes), func(s string) error {
		c.Purposes = append(c.Purposes, memory.Purpose(s))
		return nil
	})
	fs.Float64Var(&c.Rate, "rate", 0, "share of calls that the fault hits, such as 0.1 (default all)")
	fs.Uint64Var(&c.Seed, "seed", 0, "seed for --rate")
	fs.DurationVar(&c.For, "for", 0, "end the fault after this long")
	fs.IntVar(&c.Count, "count", 0, "end the fault after this many calls")
	fs.DurationVar(&c.RetryAfter, "retry-after", 0, "wait that a throttled or unavailable call is told (default 1s if throttled)")
	fs.StringVar(&c.APIKey, "api-key", "", "refuse calls that carry any other `key`")
	fs.Func("poison", "answer junk to calls that hold a `marker`; or TASK:FAULT:MARKER (repeatable)", func(s string) error {
		c.Poisons = append(c.Poisons, ParsePoison(s))
		return nil
	})
	fs.Func("filter", "refuse calls that hold a `marker` anywhere, even in an observation (repeatable)", func(s string) error {
		c.Poisons = append(c.Poisons, Poison{Marker: s, Fault: Refused, Anywhere: true})
		return nil
	})
	fs.IntVar(&c.ContextTokens, "context-tokens", 0, "turn away longer prompts")
	fs.IntVar(&c.Dimensions, "dimensions", 0, "length of an embedding (default 64)")
	return fs
}

// control replaces the configuration with that of the query, as in
// PUT /sim?fault=unavailable&for=30s. No web page can send a PUT unasked.
func (s *Server) control(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	c := Config{Record: s.config.Record}
	s.mu.Unlock()
	fs := c.Flags()
	for name, values := range r.URL.Query() {
		for _, value := range values {
			if err := fs.Set(name, value); err != nil {
				http.Error(w, fmt.Sprintf("%q: %v", name, err), http.StatusBadRequest)
				return
			}
		}
	}
	if err := c.Validate(); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	s.Set(c)
	w.WriteHeader(http.StatusNoContent)
}

func (s *Server) report(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(s.Stats()) // the client has left
}

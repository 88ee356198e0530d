package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/memory"
)

// A Fault is a way to fail a call. The zero value is none.
type Fault string

// The faults, with the class that retaind gives each.
const (
	Unavailable Fault = "unavailable"  // a 503: unavailable
	ServerError Fault = "server_error" // a 500: unavailable
	Reset       Fault = "reset"        // the connection is dropped: unavailable
	Hang        Fault = "hang"         // no answer until the client leaves: unavailable
	Throttled   Fault = "throttled"    // a 429 with Retry-After: throttled
	BadKey      Fault = "bad_key"      // a 401: misconfigured
	NoCredit    Fault = "no_credit"    // a 429 about money: misconfigured
	BadRequest  Fault = "bad_request"  // a 400 of no known kind: misconfigured
	Junk        Fault = "junk"         // prose in place of JSON: bad_output
	InventedIDs Fault = "invented_ids" // an id that was not in the prompt: bad_output
	CutOff      Fault = "cut_off"      // a loop up to the output limit: bad_output
	Refused     Fault = "refused"      // a content filter: refused
	TooLarge    Fault = "too_large"    // a context error: too_large
)

// Faults lists them all.
var Faults = []Fault{Unavailable, ServerError, Reset, Hang, Throttled, BadKey, NoCredit, BadRequest, Junk, InventedIDs, CutOff, Refused, TooLarge}

// Embed is the purpose of a call to /v1/embeddings.
const Embed memory.Purpose = "embed"

var purposes = []memory.Purpose{memory.Extract, memory.Consolidate, memory.Refresh, memory.Reflect, memory.Probe, Embed}

// Config says how the simulator behaves. The zero value answers at once, and well.
type Config struct {
	// Latency delays every response.
	Latency time.Duration

	// Fault fails calls whatever they hold.
	Fault Fault
	// Purposes limits Fault to some purposes. Empty means all, probes included.
	Purposes []memory.Purpose
	// Rate is the share of calls that Fault hits, drawn from Seed. 0 means all.
	Rate float64
	Seed uint64
	// For ends Fault that long after New or Set, and Count after that many hits.
	// 0 means never.
	For   time.Duration
	Count int
	// RetryAfter is the wait that Throttled and Unavailable ask for. By default that
	// is a second for Throttled, and none for Unavailable.
	RetryAfter time.Duration

	// APIKey, if set, gives BadKey to each call that carries any other key.
	APIKey string

	// Poisons fail calls for what they hold.
	Poisons []Poison
	// ContextTokens turns away a longer prompt. 0 means no limit.
	ContextTokens int
	// Dimensions is the length of an embedding. The default is 64.
	Dimensions int

	// Record keeps the latest 100,000 calls for [Server.Calls].
	Record bool
}

// A Poison fails every call that has Marker in a chunk, a new fact, a question
// or a text to embed.
type Poison struct {
	Marker string
	// Purpose limits it to one purpose. Empty means all.
	Purpose memory.Purpose
	// Fault is Junk by default.
	Fault Fault
	// Anywhere also fails the calls that have Marker in an observation or in the
	// background, as a provider's content filter would.
	Anywhere bool
}

// ParsePoison reads "MARKER" or "PURPOSE:FAULT:MARKER".
func ParsePoison(s string) Poison {
	if parts := strings.SplitN(s, ":", 3); len(parts) == 3 {
		return Poison{Purpose: memory.Purpose(parts[0]), Fault: Fault(parts[1]), Marker: parts[2]}
	}
	return Poison{Marker: s}
}

// Validate names the first thing wrong with c.
func (c Config) Validate() error {
	faults, named := []Fault{c.Fault}, slices.Clone(c.Purposes)
	for _, p := range c.Poisons {
		if p.Marker == "" {
			return errors.New("a poison needs a marker")
		}
		faults, named = append(faults, p.Fault), append(named, p.Purpose)
	}
	for _, f := range faults {
		if f != "" && !slices.Contains(Faults, f) {
			return fmt.Errorf("unknown fault %q; use one of %v", f, Faults)
		}
	}
	for _, t := range named {
		if t != "" && !slices.Contains(purposes, t) {
			return fmt.Errorf("unknown task %q; use one of %v", t, purposes)
		}
	}
	switch {
	case !(c.Rate >= 0 && c.Rate <= 1):
		return errors.New("the rate must be between 0 and 1")
	case c.Fault == "" && (c.Rate > 0 || c.For > 0 || c.Count > 0 || len(c.Purposes) > 0):
		return errors.New("rate, for, count and task limit a fault, and none is named")
	case c.Latency < 0, c.For < 0, c.RetryAfter < 0, c.Count < 0, c.ContextTokens < 0:
		return errors.New("durations and counts can't be negative")
	case c.Dimensions < 0 || c.Dimensions > 4096:
		return errors.New("dimensions must be between 1 and 4096")
	}
	return nil
}

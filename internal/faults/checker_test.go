//go:build integration && unix

package faults

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
)

// between is a span of a made-up run, in seconds.
func between(from, to float64) span {
	start := time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)
	return span{start.Add(time.Duration(from * float64(time.Second))), start.Add(time.Duration(to * float64(time.Second)))}
}

func (h *history) add(task memory.Purpose, fault sim.Fault, worker int, s span, events ...int) {
	h.calls = append(h.calls, call{span: s, number: len(h.calls), worker: worker, task: task, events: events, fault: fault, tokens: 100})
	slices.SortStableFunc(h.calls, func(a, b call) int { return a.from.Compare(b.from) })
}

// blameless is a history that keeps every promise. Bank a has a sound event,
// whose consolidation is retried, and bank b a poison.
func blameless() *history {
	h := &history{
		rules: rules{lease: 8 * time.Second, backoff: 4 * time.Second, attempts: 2, autoReplays: 2, maxInFlight: 2},
		events: []*event{
			{number: 0, bank: "a", nature: sound, sends: []span{between(0, 1)}, tries: 1},
			{number: 1, bank: "b", nature: junk, sends: []span{between(0, 1)}, tries: 1},
		},
		budgets: []budget{{between(0, 90), 1000, 2000}},
	}
	h.add(memory.Extract, "", 0, between(2, 3), 0)
	h.add(memory.Extract, sim.Junk, 0, between(2, 3), 1)
	h.add(memory.Extract, sim.Junk, 1, between(7, 8), 1)
	h.add(memory.Consolidate, sim.Unavailable, 0, between(10, 11), 0)
	h.add(memory.Consolidate, "", 1, between(20, 21), 0)
	h.banks = map[string]holdings{
		"a": {
			events: []view.Event{{ID: "e0", State: "ingested", Extraction: "ok", Content: h.events[0].text()}},
			facts: []view.Fact{{
				Text: "Crate c0 is plain and sealed by k0.", State: "consolidated", Sources: []memory.Source{{EventID: "e0"}}, Observations: []int64{1},
			}},
			observations: []view.Observation{{ID: 1}},
		},
		"b": {events: []view.Event{{ID: "e1", State: "ingested", Extraction: "gave_up", Cause: "bad_output", Content: h.events[1].text()}}},
	}
	h.end.rested, h.end.status.Time = between(100, 110).from, between(100, 110).to
	h.end.status.Model.TokensToday = 2000
	h.end.status.Counts = view.Counts{Events: view.EventCounts{Ingested: 2}, Facts: view.FactCounts{Total: 1}, Observations: 1}
	return h
}

func TestEveryCheckCanFail(t *testing.T) {
	t.Parallel()
	blameless().check(t)
	edit := func(bank string, change func(*holdings)) func(*history) {
		return func(h *history) {
			held := h.banks[bank]
			change(&held)
			h.banks[bank] = held
		}
	}
	for _, c := range []struct {
		check int
		wrong string
		spoil func(*history)
	}{
		{1, "a lost event", edit("b", func(b *holdings) { b.events = nil })},
		{1, "an event stored twice", edit("b", func(b *holdings) { b.events = append(b.events, b.events...) })},
		{1, "an event in another bank", edit("b", func(b *holdings) { b.events = append(b.events, view.Event{ID: "e0"}) })},
		{1, "an event left pending", edit("b", func(b *holdings) { b.events[0].State = "pending" })},
		{1, "a forgotten event that is there", func(h *history) {
			h.orders = []order{{span: between(50, 51), verb: forget, bank: "a", lastTry: between(50, 51).from, tries: 1}}
		}},
		{2, "an innocent given up", edit("a", func(a *holdings) { a.events[0].Extraction, a.events[0].Cause = "gave_up", "unavailable" })},
		{2, "an innocent given up for a key that the probe found bad too", func(h *history) {
			h.add(memory.Extract, sim.BadKey, 0, between(30, 31), 0)
			h.add(memory.Probe, sim.BadKey, 0, between(32, 33))
			e := &h.banks["a"].events[0]
			e.Extraction, e.Cause = "gave_up", "misconfigured"
		}},
		{2, "a third call for junk", func(h *history) { h.add(memory.Extract, sim.Junk, 0, between(30, 31), 1) }},
		{2, "a seventh call in an outage", func(h *history) {
			for i := range 5 {
				h.add(memory.Extract, sim.Unavailable, 0, between(float64(30+2*i), float64(31+2*i)), 1)
			}
		}},
		{3, "a fact stored twice", edit("a", func(a *holdings) { a.facts = append(a.facts, a.facts...) })},
		{3, "a fact in two observations", edit("a", func(a *holdings) { a.facts[0].Observations = []int64{1, 2} })},
		{3, "an innocent fact set aside", edit("a", func(a *holdings) { a.facts[0].State = "set_aside" })},
		{3, "a fact paid for twice", func(h *history) { h.add(memory.Consolidate, "", 0, between(30, 31), 0) }},
		{4, "two rounds at once", func(h *history) { h.add(memory.Consolidate, sim.Throttled, 0, between(20.5, 22), 0) }},
		{4, "a retry before its backoff", func(h *history) { h.add(memory.Consolidate, sim.Unavailable, 1, between(12, 13), 0) }},
		{4, "a stale commit", func(h *history) {
			h.troubles = []trouble{{between(2.5, 15), frozen, 0}}
			h.add(memory.Extract, "", 1, between(14, 16), 0)
		}},
		{5, "another bank's observation", func(h *history) { h.calls[4].shown = []int{1} }},
		{5, "a bank over its budget", func(h *history) { h.budgets[0].bank = 299 }},
		{5, "the fleet over its budget", func(h *history) { h.budgets[0].fleet = 499 }},
		{5, "too many calls in flight", func(h *history) { h.maxInFlight = 1 }},
		{5, "a ledger short of the bill", func(h *history) { h.end.status.Model.TokensToday = 499 }},
		{6, "an operation left", func(h *history) { h.end.status.Operations.Waiting = 1 }},
		{6, "a request left", func(h *history) { h.end.workMessages = 1 }},
		{6, "a call at rest", func(h *history) { h.add(memory.Probe, "", 0, between(101, 102)) }},
		{6, "counts that have drifted", func(h *history) { h.end.status.Observations++ }},
	} {
		t.Run(fmt.Sprintf("check %d finds %s", c.check, c.wrong), func(t *testing.T) {
			h := blameless()
			c.spoil(h)
			if found := h.violations(); len(found[c.check-1]) == 0 {
				t.Errorf("it did not; the checks found %q", found)
			}
		})
	}
}

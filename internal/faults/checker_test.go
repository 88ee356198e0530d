//go:build integration && unix

package faults

import (
	"fmt"
	"slices"
	"strings"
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
			observations: []view.Observation{{ID: 1, Text: "Crate c0 is plain and sealed by k0.", SourceCount: 1}},
		},
		"b": {events: []view.Event{{ID: "e1", State: "ingested", Extraction: "gave_up", Cause: "bad_output", Content: h.events[1].text()}}},
	}
	h.end.rested, h.end.status.Time = between(100, 110).from, between(100, 110).to
	h.end.status.Model.TokensToday = 2000
	h.end.status.Counts = view.Counts{Events: view.EventCounts{Ingested: 2}, Facts: view.FactCounts{Total: 1}, Observations: 1}
	return h
}

// storied is a history that keeps every promise, with what blameless leaves out. In bank a,
// e2 has superseded e0, and e1 and e3 are merged. Then e3's fact is corrected, e4 is deleted,
// and so is e5's fact. A failover makes e0 cost a second call.
func storied() *history {
	h := &history{rules: blameless().rules, troubles: []trouble{{between(1, 4), wentBack, anyWorker}}}
	h.extras = true
	var a holdings
	for n, nature := range []nature{moved, stacked, moved, stacked, sound, sound} {
		e := &event{number: n, bank: "a", nature: nature, sends: []span{between(0, 1)}, tries: 1, chosen: n >= 3}
		h.events = append(h.events, e)
		a.events = append(a.events, view.Event{ID: e.id(), State: "ingested", Extraction: "ok", Content: e.text()})
		if n < 4 {
			a.facts = append(a.facts, view.Fact{
				ID: int64(10 + n), Text: strings.Replace(e.text(), "sealed", "sealed by k1", 1), State: "consolidated", StatedAt: statedAt(n),
				Sources: []memory.Source{{EventID: e.id()}}, Observations: []int64{[]int64{20, 21, 22, 21}[n]},
			})
		}
	}
	a.events, a.facts[3].Text = slices.Delete(a.events, 4, 5), "Crate c3 is truly stacked and sealed by k1."
	a.events[4].Content = ""
	a.observations = []view.Observation{
		{ID: 20, Text: a.facts[0].Text, SourceCount: 1, StatedAt: statedAt(0), SupersededBy: 22},
		{ID: 21, Text: a.facts[3].Text, SourceCount: 2, StatedAt: statedAt(3)},
		{ID: 22, Text: a.facts[2].Text, SourceCount: 1, StatedAt: statedAt(2)},
	}
	a.models = []view.MentalModel{{State: "fresh", Answer: "- " + a.facts[2].Text + "\n- " + a.facts[3].Text, Observations: []int64{21, 22}}}
	h.banks, h.vectors = map[string]holdings{"a": a}, map[int64][]float32{21: vectorOf(a.facts[3].Text), 22: vectorOf(a.facts[2].Text)}
	for _, f := range a.facts {
		h.vectors[f.ID] = vectorOf(f.Text)
	}
	h.add(memory.Extract, "", 0, between(2, 3), 0)
	h.add(memory.Extract, "", 0, between(20, 21), 0, 1, 2, 3, 4, 5)
	h.add(memory.Consolidate, "", 0, between(22, 23), 0, 1, 2, 3, 4, 5)
	h.orders = []order{
		{span: between(0, 1), verb: define}, {span: between(40, 41), verb: correct, event: h.events[3], text: a.facts[3].Text},
		{span: between(40, 41), verb: deleteEvent, event: h.events[4]}, {span: between(40, 41), verb: deleteFact, event: h.events[5]},
	}
	for i, o := range h.orders {
		h.orders[i].bank, h.orders[i].lastTry, h.orders[i].tries = "a", o.from, 1
	}
	h.deliveries = []delivery{{call: call{span: between(22, 22)}, ID: "one", Type: "retain.completed", Bank: "a"}}
	h.deliveries[0].Data.Events = []string{"e0", "e1", "e2", "e3", "e4", "e5"}
	h.keys = []*key{{own: 200, foreign: 403}, {revoked: between(2, 2).to, own: 401, foreign: 401}}
	h.end.rested, h.end.status.Time = between(100, 110).from, between(100, 110).to
	h.end.status.Model.TokensToday = 200
	h.end.status.Counts = view.Counts{Events: view.EventCounts{Ingested: 5}, Facts: view.FactCounts{Total: 4}, Observations: 2}
	return h
}

func TestEveryCheckCanFail(t *testing.T) {
	t.Parallel()
	blameless().check(t)
	storied().check(t)
	edit := func(bank string, change func(*holdings)) func(*history) {
		return func(h *history) {
			held := h.banks[bank]
			change(&held)
			h.banks[bank] = held
		}
	}
	type breach struct {
		check int
		wrong string
		spoil func(*history)
	}
	try := func(fixture func() *history, breaches []breach) {
		for _, c := range breaches {
			t.Run(fmt.Sprintf("check %d finds %s", c.check, c.wrong), func(t *testing.T) {
				h := fixture()
				c.spoil(h)
				if found := h.violations(); len(found[c.check-1]) == 0 {
					t.Errorf("it did not; the checks found %q", found)
				}
			})
		}
	}
	try(blameless, []breach{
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
	})
	repeat := func(task memory.Purpose, times int, events ...int) func(*history) {
		return func(h *history) {
			for i := range times {
				h.add(task, "", 0, between(float64(60+i), float64(60+i)), events...)
				h.calls[len(h.calls)-1].bank = "a"
			}
		}
	}
	try(storied, []breach{
		{1, "a deleted event that is back", edit("a", func(a *holdings) {
			a.events = append(a.events, view.Event{ID: "e4", State: "ingested", Content: "Crate c4 is plain and sealed."})
		})},
		{1, "the text of a deleted fact", edit("a", func(a *holdings) { a.events[4].Content = "Crate c5 is plain and sealed." })},
		{1, "a recovery that lost something", func(h *history) { h.end.status.Recoveries = []view.Recovery{{Lost: []string{"some"}}} }},
		{2, "more calls than one failover explains", repeat(memory.Extract, 14, 0)},
		{3, "a deleted fact that is back", edit("a", func(a *holdings) {
			a.facts = append(a.facts, view.Fact{Text: "Crate c5 is plain.", State: "consolidated", Sources: []memory.Source{{EventID: "e5"}}, Observations: []int64{23}})
			a.observations = append(a.observations, view.Observation{ID: 23, Text: "Crate c5 is plain.", SourceCount: 1})
		})},
		{3, "a correction undone", func(h *history) { h.orders[1].text = "Crate c3 is really stacked." }},
		{3, "old words in an observation", edit("a", func(a *holdings) { a.observations[1].Text = "Crate c3 is stacked and sealed by k1." })},
		{3, "a contradiction left standing", edit("a", func(a *holdings) { a.observations[0].SupersededBy = 0 })},
		{3, "the earlier statement believed", edit("a", func(a *holdings) { a.observations[0].SupersededBy, a.observations[2].SupersededBy = 0, 20 })},
		{3, "a source lost in a merge", edit("a", func(a *holdings) { a.observations[1].SourceCount-- })},
		{3, "a merged fact paid for with no erasure", repeat(memory.Consolidate, 4, 1)},
		{5, "a ledger short of more than a failover took", func(h *history) { h.end.status.Model.TokensToday = 199 }},
		{7, "a lost mental model", edit("a", func(a *holdings) { a.models = nil })},
		{7, "a forgotten mental model", func(h *history) {
			h.orders = append(h.orders, order{span: between(50, 51), verb: forget, bank: "a", lastTry: between(50, 51).from})
		}},
		{7, "a stale answer", edit("a", func(a *holdings) { a.models[0].Answer, a.models[0].Observations = "- "+a.facts[2].Text, []int64{22} })},
		{7, "deleted words in an answer", edit("a", func(a *holdings) { a.models[0].Answer += "\n- Crate c4 is plain and sealed by k1." })},
		{7, "refreshes with no change", repeat(memory.Refresh, 9)},
		{7, "a lost vector", func(h *history) { delete(h.vectors, 10) }},
		{7, "the vector of other words", func(h *history) { h.vectors[13] = h.vectors[12] }},
		{7, "a vector left behind", func(h *history) { h.vectors[20] = h.vectors[10] }},
		{7, "a text embedded again and again", repeat(sim.Embed, 4, 1)},
		{8, "a lost webhook", func(h *history) { h.deliveries = nil }},
		{8, "a wrong signature", func(h *history) { h.deliveries[0].forged = true }},
		{8, "a webhook repeated for no reason", func(h *history) { h.deliveries = append(h.deliveries, h.deliveries...) }},
		{8, "more completions than one failover explains", func(h *history) {
			h.deliveries = slices.Repeat(h.deliveries, 3)
			h.deliveries[1].ID, h.deliveries[2].ID = "two", "three"
		}},
		{9, "a revoked key that works", func(h *history) { h.keys[1].own = 200 }},
		{9, "a lost key", func(h *history) { h.keys[0].own = 401 }},
		{9, "a key that opens another tenant", func(h *history) { h.keys[0].foreign = 200 }},
		{9, "deleted words in a prompt", repeat(memory.Consolidate, 1, 4)},
	})
}

//go:build integration && unix

package faults

import (
	"fmt"
	"slices"
	"testing"

	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
)

type complain func(format string, args ...any)

var checks = []struct {
	promise string
	check   func(*history, complain)
}{
	{"every acked event is stored once", checkStored},
	{"only poison gives up, and calls are bounded", checkAttempts},
	{"every fact is consolidated once", checkConsolidated},
	{"one chain of retries, and no stale commit", checkOwnership},
	{"banks are apart, and budgets hold", checkLimits},
	{"nothing is left pending", checkEnding},
}

// violations runs the checks, and returns what each has to complain of.
func (h *history) violations() [][]string {
	all := make([][]string, len(checks))
	for i, c := range checks {
		c.check(h, func(format string, args ...any) { all[i] = append(all[i], fmt.Sprintf(format, args...)) })
	}
	return all
}

func (h *history) check(t *testing.T) {
	t.Helper()
	for i, found := range h.violations() {
		for _, violation := range found[:min(len(found), 5)] {
			t.Errorf("check %d (%s), one of %d: %s", i+1, checks[i].promise, len(found), violation)
		}
	}
}

// each visits every event, with what its bank lists under its id.
func (h *history) each(visit func(e *event, stored []view.Event, facts []view.Fact)) {
	type key struct{ bank, id string }
	events, facts := map[key][]view.Event{}, map[key][]view.Fact{}
	for bank, held := range h.banks {
		for _, e := range held.events {
			events[key{bank, e.ID}] = append(events[key{bank, e.ID}], e)
		}
		for _, f := range held.facts {
			for _, source := range f.Sources {
				facts[key{bank, source.EventID}] = append(facts[key{bank, source.EventID}], f)
			}
		}
	}
	for _, e := range h.events {
		visit(e, events[key{e.bank, e.id()}], facts[key{e.bank, e.id()}])
	}
}

func checkStored(h *history, complain complain) {
	listed := 0
	h.each(func(e *event, stored []view.Event, _ []view.Fact) {
		listed += len(stored)
		gone, kept, _ := h.fate(e)
		state, most := "ingested", 1
		switch e.nature {
		case twin:
			state = "duplicate"
		case invalid:
			state, most = "rejected", e.tries // each copy is rejected by itself
		default:
		}
		switch {
		case len(stored) == 0 && kept:
			complain("%v was acked at %s, and is lost", e, e.sends[0].to.Format("15:04:05.000"))
		case len(stored) == 0:
		case gone:
			complain("%v was forgotten, and is there", e)
		case len(stored) > most:
			complain("%v is stored %d times", e, len(stored))
		case stored[0].State != state:
			complain("%v is %s, not %s", e, stored[0].State, state)
		case state == "ingested" && stored[0].Content != e.text():
			complain("%v holds %q", e, stored[0].Content)
		}
	})
	for _, held := range h.banks {
		listed -= len(held.events)
	}
	if listed != 0 {
		complain("the banks list %d events or rejections that were not sent to them", -listed)
	}
}

func checkAttempts(h *history, complain complain) {
	extractions := h.callsByEvent(memory.Extract)
	h.each(func(e *event, stored []view.Event, _ []view.Fact) {
		calls := extractions[e.number]
		attempts := slices.DeleteFunc(slices.Clone(calls), func(c call) bool { return c.free() || h.refundable(c) })
		if most := h.mostAttempts(e, calls); len(attempts) > most {
			complain("%v was in %d calls, and its bound is %d: %v", e, len(attempts), most, attempts)
		}
		if len(stored) == 0 || stored[0].State != "ingested" {
			return
		}
		switch gaveUp := stored[0].Extraction == "gave_up"; {
		case e.nature.poison() && !gaveUp:
			complain("%v was extracted, which the simulator never allows", e)
		case e.nature.poison() || !gaveUp:
		case stored[0].Cause == "unavailable" && len(attempts) >= h.attempts*(1+h.autoReplays):
			// The limit of the promise: faults struck it in every automatic replay too.
		case stored[0].Cause == "misconfigured" && len(calls) > 0 && h.blamed(calls[len(calls)-1]):
		default:
			complain("%v was given up as %s, after %v", e, stored[0].Cause, calls)
		}
	})
}

// blamed reports whether a call that met a bad key or no credit may rightly
// count as an attempt: that was mended before a probe could be seen to fail too.
func (h *history) blamed(c call) bool {
	if c.fault != sim.BadKey && c.fault != sim.NoCredit {
		return false
	}
	i := slices.IndexFunc(h.calls, func(probe call) bool { return probe.task == memory.Probe && probe.from.After(c.to) })
	return i >= 0 && (h.calls[i].answered() || h.mayBeLost(h.calls[i]) || h.mayBeLost(c))
}

// mostAttempts is an event's bound: a set of attempts for each time that it was
// stored or replayed. Automatic replays need an attempt to have been
// unavailable, which one may be without ever reaching the simulator.
func (h *history) mostAttempts(e *event, calls []call) int {
	if len(calls) == 0 {
		return 0
	}
	all := span{calls[0].from, calls[len(calls)-1].to}
	_, _, sets := h.fate(e)
	if slices.ContainsFunc(calls, func(c call) bool { return c.unavailable() || h.mayBeLost(c) }) ||
		h.troubled(all, anyWorker, killed, frozen, cutOff) {
		sets *= 1 + h.autoReplays
	}
	return h.attempts * (sets + h.tries("replay", e.bank, all))
}

func checkConsolidated(h *history, complain complain) {
	consolidations := h.callsByEvent(memory.Consolidate)
	consolidated, listed := map[string]int{}, 0
	h.each(func(e *event, stored []view.Event, facts []view.Fact) {
		listed += len(facts)
		want := 0
		if len(stored) > 0 && stored[0].Extraction == "ok" {
			want = 1
		}
		if len(facts) != want {
			complain("%v has %d facts, not %d", e, len(facts), want)
		}
		state, cited := "consolidated", 1
		if e.nature == bitter {
			state, cited = "set_aside", 0
		}
		for _, f := range facts {
			consolidated[e.bank] += cited
			if f.State != state || len(f.Observations) != cited || numberIn(crate, f.Text) != e.number {
				complain("the fact %q of %v is %s (%s), and in %d observations", f.Text, e, f.State, f.Cause, len(f.Observations))
			}
		}
		h.checkConsolidationCalls(e, consolidations[e.number], complain)
	})
	for bank, held := range h.banks {
		listed -= len(held.facts)
		// No two facts are alike, so each is an observation of its own.
		if len(held.observations) != consolidated[bank] {
			complain("%q has %d observations of %d facts", bank, len(held.observations), consolidated[bank])
		}
	}
	if listed != 0 {
		complain("%d facts come from no event of their bank", -listed)
	}
}

// checkConsolidationCalls holds a fact to one good answer and its cap of bad
// ones, leaving out those that a fault or a forget may have thrown away.
func (h *history) checkConsolidationCalls(e *event, calls []call, complain complain) {
	if len(calls) < 2 {
		return
	}
	good, bad := 0, 0
	for _, c := range calls {
		switch {
		case c.free(), c.unavailable(), h.mayBeLost(c):
		case c.fault != "":
			bad++
		case h.tries("forget", e.bank, span{c.from.Add(-h.lease), c.to.Add(h.lease)}) == 0:
			good++
		}
	}
	_, _, lives := h.fate(e)
	replays := h.tries("replay", e.bank, span{calls[0].from, calls[len(calls)-1].to})
	if good > lives || bad > h.attempts*(lives+replays) {
		complain("the fact of %v got %d good answers and %d bad ones: %v", e, good, bad, calls)
	}
}

func checkEnding(h *history, complain complain) {
	s := h.end.status
	if s.Backlog > 0 || s.Events.Pending > 0 || s.Facts.Unconsolidated > 0 || s.Operations != (view.OperationCounts{}) || s.Model.CallsInFlight > 0 {
		complain("the status has a backlog of %d, events %+v, facts %+v, operations %+v and %d calls in flight",
			s.Backlog, s.Events, s.Facts, s.Operations, s.Model.CallsInFlight)
	}
	if h.end.retainMessages > 0 || h.end.workMessages > 0 {
		complain("the streams hold %d events and %d requests", h.end.retainMessages, h.end.workMessages)
	}
	for _, c := range h.calls {
		if c.from.After(h.end.rested) {
			complain("%v came after the fleet was at rest", c)
		}
	}
	var ingested, facts, observations int
	for _, held := range h.banks {
		facts, observations = facts+len(held.facts), observations+len(held.observations)
		for _, e := range held.events {
			if e.State == "ingested" {
				ingested++
			}
		}
	}
	if int(s.Events.Ingested) != ingested || int(s.Facts.Total) != facts || int(s.Observations) != observations {
		complain("the status counts %+v, and the lists have %d ingested events, %d facts and %d observations", s.Counts, ingested, facts, observations)
	}
}

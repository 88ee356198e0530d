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
	{"mental models and vectors follow the memory", checkDerived},
	{"every outcome reaches the webhook", checkWebhooks},
	{"what is revoked or deleted is not used", checkWithdrawn},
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
		contents := []string{e.text()}
		if o := h.erasure(e); o.verb == deleteFact && o.unsure {
			contents = append(contents, "")
		} else if o.verb == deleteFact {
			contents[0] = ""
		}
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
		case state == "ingested" && !slices.Contains(contents, stored[0].Content):
			complain("%v holds %q", e, stored[0].Content)
		}
	})
	for _, held := range h.banks {
		listed -= len(held.events)
	}
	if listed != 0 {
		complain("the banks list %d events or rejections that were not sent to them", -listed)
	}
	for _, r := range h.end.status.Recoveries {
		if len(r.Lost) > 0 {
			complain("a recovery reports %q", r.Lost)
		}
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
	i := slices.IndexFunc(h.calls, func(probe call) bool {
		return probe.task == memory.Probe && probe.worker == c.worker && probe.from.After(c.to)
	})
	return h.mayBeLost(c) || i >= 0 && (h.calls[i].answered() || h.mayBeLost(h.calls[i]))
}

// mostAttempts is an event's bound: a set of attempts for each time that it was
// stored or replayed, or that Postgres went back. Automatic replays need an attempt to have been
// unavailable, which one may be without ever reaching the simulator. An erasure in its
// bank voids a call that may have been shown the erased words.
func (h *history) mostAttempts(e *event, calls []call) int {
	if len(calls) == 0 {
		return 0
	}
	all := span{calls[0].from, calls[len(calls)-1].to}
	_, _, sets := h.fate(e)
	sets += h.fallBacks(all)
	if slices.ContainsFunc(calls, func(c call) bool { return c.unavailable() || h.mayBeLost(c) }) ||
		h.troubled(all, anyWorker, killed, frozen, cutOff) {
		sets *= 1 + h.autoReplays
	}
	rounds := span{all.from.Add(-h.lease), all.to}
	return h.attempts*(sets+h.tries(replay, e.bank, all)) + h.erasures(e.bank, rounds) - h.tries(forget, e.bank, rounds)
}

func checkConsolidated(h *history, complain complain) {
	consolidations := h.callsByEvent(memory.Consolidate)
	listed := 0
	h.each(func(e *event, stored []view.Event, facts []view.Fact) {
		listed += len(facts)
		want, o := 0, h.erasure(e)
		if len(stored) > 0 && stored[0].Extraction == "ok" && (o.verb != deleteFact || o.unsure) {
			want = 1
		}
		if mayBeWithdrawn := o.unsure && o.verb != deleteEvent; len(facts) > want || len(facts) < want && !mayBeWithdrawn {
			complain("%v has %d facts, not %d", e, len(facts), want)
		}
		state, cited := "consolidated", 1
		if e.nature == bitter {
			state, cited = "set_aside", 0
		}
		for _, f := range facts {
			if o.verb == correct && !o.unsure && f.Text != o.text {
				complain("the fact of %v was corrected, and says %q", e, f.Text)
			}
			if f.State != state || len(f.Observations) != cited || numberIn(crate, f.Text) != e.number {
				complain("the fact %q of %v is %s (%s), and in %d observations", f.Text, e, f.State, f.Cause, len(f.Observations))
			}
		}
		h.checkConsolidationCalls(e, consolidations[e.number], complain)
	})
	for bank, held := range h.banks {
		listed -= len(held.facts)
		checkObservations(bank, held, complain)
	}
	if listed != 0 {
		complain("%d facts come from no event of their bank", -listed)
	}
}

// checkObservations holds a bank's observations to what changesOf makes of its facts, in any order and any batches.
func checkObservations(bank string, held holdings, complain complain) {
	type tally struct {
		facts, sources, current, all int
		latest, believed             time.Time
	}
	topics, stated := map[string]tally{}, map[string]bool{}
	for _, f := range held.facts {
		if t := topics[topicOf(f.Text)]; f.State == "consolidated" {
			if t.facts++; f.StatedAt.After(t.latest) {
				t.latest = f.StatedAt
			}
			topics[topicOf(f.Text)], stated[f.Text] = t, true
		}
	}
	for _, o := range held.observations {
		if !stated[o.Text] {
			complain("%q has the observation %q, which none of its facts says", bank, o.Text)
		}
		t := topics[topicOf(o.Text)]
		if t.all, t.sources = t.all+1, t.sources+o.SourceCount; o.SupersededBy == 0 {
			t.current, t.believed = t.current+1, o.StatedAt
		}
		topics[topicOf(o.Text)] = t
	}
	for topic, t := range topics {
		right := t.all == t.facts && t.current == t.facts // with no topic, each fact is an observation of its own
		if strings.HasPrefix(topic, string(moved)) {
			right = t.all == t.facts && t.current == 1 && t.believed.Equal(t.latest)
		} else if topic != "" {
			right = t.current == 1 || t.current == 2
		}
		if !right || t.sources != t.facts {
			complain("%q has, on the topic %q, %d facts up to %s, and %d observations with %d sources, of which %d are current as of %s",
				bank, topic, t.facts, t.latest, t.all, t.sources, t.current, t.believed)
		}
	}
}

// derivations is how often an event's fact may need consolidating in the span: each time that it
// is stored or corrected, and if it shares observations, after each erasure in its bank.
func (h *history) derivations(e *event, s span) int {
	_, _, lives := h.fate(e)
	if e.nature.related() || e.chosen {
		lives += h.erasures(e.bank, s)
	}
	return lives
}

// checkConsolidationCalls holds a fact to one good answer and its cap of bad
// ones, leaving out those that a fault or an erasure may have thrown away.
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
		case h.erasures(e.bank, span{c.from.Add(-h.lease), c.to.Add(h.lease)}) == 0:
			good++
		}
	}
	all := span{calls[0].from, calls[len(calls)-1].to}
	lives, replays := h.derivations(e, all), h.tries(replay, e.bank, all)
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
		facts, observations = facts+len(held.facts), observations+len(held.current())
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

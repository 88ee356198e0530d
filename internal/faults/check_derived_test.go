//go:build integration && unix

package faults

import (
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
)

func checkDerived(h *history, complain complain) {
	// A bank's answer is written once for its question, and once for each change of its observations.
	changes, refreshes := map[string]int{}, map[string]int{}
	for _, c := range h.calls {
		if c.task == memory.Consolidate && c.fault == "" {
			changes[h.bankOf(c)]++
		} else if c.task == memory.Refresh && c.fault == "" && !h.mayBeLost(c) {
			refreshes[h.bankOf(c)]++
		}
	}
	for bank, held := range h.banks {
		h.checkMentalModel(bank, held, complain)
		always := span{to: h.end.rested}
		if most := changes[bank] + h.tries(define, bank, always) + 2*h.erasures(bank, always); refreshes[bank] > most {
			complain("%q had %d refreshes, and its bound is %d", bank, refreshes[bank], most)
		}
	}
	if h.extras {
		h.checkVectors(complain)
	}
}

func (h *history) checkMentalModel(bank string, held holdings, complain complain) {
	var may, must bool
	for _, d := range h.orders {
		if d.verb == define && d.bank == bank {
			forgotten := func(after func(order) bool) bool {
				return slices.ContainsFunc(h.orders, func(f order) bool { return f.verb == forget && f.bank == bank && f.document == "" && after(f) })
			}
			may = may || !forgotten(func(f order) bool { return f.lastTry.After(d.to) })
			must = must || !forgotten(func(f order) bool { return f.to.After(d.lastTry) })
		}
	}
	if n := len(held.models); n > 1 || n == 1 && !may || n == 0 && must {
		complain("%q has %d mental models", bank, n)
	}
	const shownWhole = 48
	for _, m := range held.models {
		current, evidence := held.current(), map[string]bool{}
		for _, id := range m.Observations {
			evidence["- "+current[id]] = true
		}
		if m.State != "fresh" || evidence["- "] || len(current) <= shownWhole && len(evidence) != len(current) || (m.Answer == "") != (len(current) == 0) {
			complain("the mental model of %q is %s, and rests on %v of the observations %v", bank, m.State, m.Observations, slices.Sorted(maps.Keys(current)))
		}
		for line := range strings.Lines(m.Answer) {
			if !evidence[strings.TrimSpace(line)] {
				complain("the mental model of %q says %q, which its observations don't", bank, line)
			}
		}
	}
}

func (h *history) checkVectors(complain complain) {
	found := 0
	for bank, held := range h.banks {
		texts := held.current()
		for _, f := range held.facts {
			texts[f.ID] = f.Text
		}
		for id, text := range texts {
			if h.vectors[id] != nil {
				found++
			}
			if !slices.EqualFunc(h.vectors[id], vectorOf(text), func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-3 }) {
				complain("%q of %q has the vector %v, which is not its own", text, bank, h.vectors[id])
			}
		}
	}
	if found < len(h.vectors) {
		complain("%d vectors belong to no fact or current observation", len(h.vectors)-found)
	}
	// A text is embedded as a fact, as that fact's search, and as an observation. A
	// search is made again if its round is lost.
	const uses = 3
	consolidations := h.callsByEvent(memory.Consolidate)
	for n, calls := range h.callsByEvent(sim.Embed) {
		if len(calls) <= uses {
			continue
		}
		e, all := h.events[n], span{calls[0].from.Add(-h.lease), calls[len(calls)-1].to}
		most := uses*(h.derivations(e, all)+h.tries(replay, e.bank, all)) + h.erasures(e.bank, all) + count(consolidations[n], h.mayBeLost)
		if good := count(calls, func(c call) bool { return c.fault == "" && !h.mayBeLost(c) }); good > most {
			complain("%v was embedded %d times, and its bound is %d: %v", e, good, most, calls)
		}
	}
}

func count[T any](items []T, counts func(T) bool) (n int) {
	for _, item := range items {
		if counts(item) {
			n++
		}
	}
	return n
}

func checkWebhooks(h *history, complain complain) {
	if !h.extras {
		return
	}
	type report struct{ kind, bank, event string }
	reports, accepted := map[report][]delivery{}, map[string]int{}
	for _, d := range h.deliveries {
		if d.forged {
			complain("the webhook %q has a wrong signature or body", d.ID)
		}
		if _, repeat := accepted[d.ID]; !repeat {
			accepted[d.ID] = 0
			for _, id := range d.Data.Events {
				reports[report{d.Type, d.Bank, id}] = append(reports[report{d.Type, d.Bank, id}], d)
			}
		}
		if !h.mayBeLost(d.call) {
			if accepted[d.ID]++; accepted[d.ID] == 2 {
				complain("the %s %s of %q was delivered again at %s, with no fault to explain it", d.Type, d.ID, d.Bank, d.from.Format("15:04:05.000"))
			}
		}
	}
	h.each(func(e *event, stored []view.Event, _ []view.Fact) {
		_, _, lives := h.fate(e)
		if completions := reports[report{"retain.completed", e.bank, e.id()}]; len(completions) > lives {
			if most := lives + h.fallBacks(span{e.sends[0].from, completions[len(completions)-1].to}); len(completions) > most {
				complain("%v was reported complete by %d outcomes, and its bound is %d", e, len(completions), most)
			}
		}
		if len(stored) == 0 || e.chosen { // what is erased as it is stored again is not extracted again
			return
		}
		kind := map[string]string{"ingested ok": "retain.completed", "ingested gave_up": "retain.gave_up", "rejected ": "retain.rejected"}[stored[0].State+" "+stored[0].Extraction]
		if kind != "" && len(reports[report{kind, e.bank, e.id()}]) == 0 {
			complain("no %s came for %v", kind, e)
		}
	})
}

func checkWithdrawn(h *history, complain complain) {
	for _, k := range h.keys {
		own, foreign := http.StatusOK, http.StatusForbidden
		if !k.revoked.IsZero() {
			own, foreign = http.StatusUnauthorized, http.StatusUnauthorized
		}
		if k.own != own || k.foreign != foreign {
			complain("the key %s (revoked at %s) gets %d for its own bank and %d for another, not %d and %d",
				k.id, k.revoked.Format("15:04:05.000"), k.own, k.foreign, own, foreign)
		}
	}
	deleted := map[int]time.Time{}
	for _, o := range h.orders {
		if (o.verb == deleteEvent || o.verb == deleteFact) && !h.erasure(o.event).unsure {
			deleted[o.event.number] = o.to
		}
	}
	for _, c := range h.calls {
		for _, n := range slices.Concat(c.events, c.shown) {
			// A call that was admitted before the deletion may arrive after it.
			if at, ok := deleted[n]; ok && c.from.Sub(at) > h.lease && !h.late(c) {
				complain("%v held %v, which was deleted at %s", c, h.events[n], at.Format("15:04:05.000"))
			}
		}
	}
}

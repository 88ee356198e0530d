//go:build integration && unix

package faults

import (
	"slices"
	"time"

	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
)

func checkOwnership(h *history, complain complain) {
	type operation struct {
		task memory.Purpose
		bank string
	}
	rounds := map[operation][]call{}
	for _, c := range h.calls {
		// A search is embedded in the round of another operation.
		if op := (operation{c.task, h.bankOf(c)}); op.bank != "" && c.task != sim.Embed && !h.late(c) {
			rounds[op] = append(rounds[op], c)
		}
	}
	recoveries := h.recoveries()
	for op, calls := range rounds {
		h.checkOverlaps(calls, complain)
		if op.task == memory.Consolidate {
			h.checkBackoff(op.bank, calls, recoveries, complain)
		}
	}
	h.checkFences(complain)
}

// leased is how long after its arrival a call is surely under a lease. It was
// admitted with half of one to run, and a slow machine may use up half of that.
func (h *history) leased() time.Duration { return h.lease / 4 }

// checkOverlaps finds two rounds of one operation at once. That takes a lease
// that has run out, and so both time and trouble.
func (h *history) checkOverlaps(calls []call, complain complain) {
	for i, a := range calls {
		for _, b := range calls[i+1:] {
			if a.abandoned || !b.from.Before(a.to) {
				break
			}
			oneRound := a.task == memory.Extract && a.worker == b.worker &&
				!slices.ContainsFunc(a.events, func(n int) bool { return slices.Contains(b.events, n) })
			if !oneRound && !h.undone(a) && (b.from.Sub(a.from) < h.leased() || !h.mayBeLost(a)) {
				complain("%q had %v and %v at once", h.bankOf(a), a, b)
			}
		}
	}
}

// checkBackoff finds a retry that came early with nothing to wake it, as those
// of a second chain would.
func (h *history) checkBackoff(bank string, calls []call, recoveries []span, complain complain) {
	for i, a := range calls[:len(calls)-1] {
		b := calls[i+1]
		if !a.unavailable() || a.abandoned || h.refundable(a) || b.from.Sub(a.to) >= h.backoff {
			continue
		}
		round := span{a.from.Add(-h.lease), b.from}
		woken := h.tries(wake, bank, round)+h.tries(replay, bank, round)+h.erasures(bank, round) > 0 || h.troubled(round, anyWorker, wentBack) ||
			slices.ContainsFunc(recoveries, round.overlaps) ||
			slices.ContainsFunc(h.budgets, func(l budget) bool { return round.overlaps(span{l.to, l.to.Add(h.timeout)}) })
		if takenOver := b.from.Sub(a.from) >= h.leased() && h.mayBeLost(a); !woken && !takenOver {
			complain("%q retried after %s, and the least backoff is %s: %v, then %v", bank, b.from.Sub(a.to), h.backoff, a, b)
		}
	}
}

// recoveries are the times at which a breaker may have closed, which wakes every bank.
func (h *history) recoveries() (spans []span) {
	open := map[int]bool{} // by worker, since each calls a URL of its own
	for _, c := range h.calls {
		if c.task != memory.Probe {
			continue
		}
		if open[c.worker] && c.answered() {
			spans = append(spans, span{c.to, c.to.Add(2 * h.lease)})
		}
		open[c.worker] = !c.answered() || h.mayBeLost(c)
	}
	return spans
}

// checkFences finds a stored answer that another call for the same event came
// after. That call was made under a later fence, and before the commit, or there
// would have been nothing to make it for.
func (h *history) checkFences(complain complain) {
	extractions := h.callsByEvent(memory.Extract)
	h.each(func(e *event, _ []view.Event, facts []view.Fact) {
		for _, f := range facts {
			calls := extractions[e.number]
			i := slices.IndexFunc(calls, func(c call) bool { return c.number == numberIn(seal, f.Text) })
			if i < 0 {
				complain("the fact %q of %v comes from none of its calls", f.Text, e)
				continue
			}
			for _, later := range calls[i+1:] {
				if !h.late(later) && !h.undone(later) {
					complain("the fact of %v comes from %v, which %v had taken over from", e, calls[i], later)
				}
			}
		}
	})
}

func checkLimits(h *history, complain complain) {
	var billed int64
	var flying []call
	for _, c := range h.calls {
		if !h.undone(c) {
			billed += c.tokens
		}
		for _, n := range slices.Concat(c.events, c.shown) {
			if h.events[n].bank != h.bankOf(c) {
				complain("%v, for %q, held %v", c, h.bankOf(c), h.events[n])
			}
		}
		// A call stops counting when its lease runs out, or its worker hangs up.
		flying = slices.DeleteFunc(flying, func(a call) bool { return !a.to.After(c.from) || c.from.Sub(a.from) > h.leased() })
		if c.abandoned || h.late(c) || h.undone(c) {
			continue
		}
		if flying = append(flying, c); h.maxInFlight > 0 && len(flying) > h.maxInFlight {
			complain("%v made %d in flight, and the limit is %d", c, len(flying), h.maxInFlight)
		}
	}
	for _, b := range h.budgets {
		h.checkBudget(b, complain)
	}
	if ledger := h.end.status.Model.TokensToday; len(h.calls) > 0 && days(span{h.calls[0].from, h.end.status.Time}) == 1 && ledger < billed {
		complain("the ledger has %d tokens, and the provider billed %d", ledger, billed)
	}
}

func (h *history) checkBudget(b budget, complain complain) {
	var fleet int64
	banks := map[string]int64{}
	for _, c := range h.calls {
		if b.overlaps(span{c.from, c.from}) && !h.undone(c) {
			fleet += c.tokens
			banks[h.bankOf(c)] += c.tokens
		}
	}
	// A new day brings the whole daily budget again, of which this was the remainder.
	if b.fleet > 0 && days(b.span) == 1 && fleet > b.fleet {
		complain("the fleet used %d tokens, with %d left in its budget", fleet, b.fleet)
	}
	for bank, used := range banks {
		if b.bank > 0 && bank != "" && used > b.bank*days(b.span) {
			complain("%q used %d tokens, and its budget is %d", bank, used, b.bank)
		}
	}
}

// days counts the UTC days that a span touches.
func days(s span) int64 {
	const day = 24 * time.Hour
	return 1 + int64(s.to.Truncate(day).Sub(s.from.Truncate(day))/day)
}

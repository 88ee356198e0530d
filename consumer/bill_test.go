package consumer_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

// billed returns the tokens of some calls together, and those of the largest.
func billed(calls []sim.Call) (total, largest int64) {
	for _, call := range calls {
		total, largest = total+call.Usage.Total(), max(largest, call.Usage.Total())
	}
	return total, largest
}

func TestAMessageOfTenThousandBadItemsCostsTheAllowanceAndIsHeld(t *testing.T) {
	const items, inFlight = 10_000, 8
	r := newRig(t)
	r.config.Rules.Policy.BackoffBase, r.config.Rules.Policy.BackoffCap = time.Hour, time.Hour
	r.sim.Set(sim.Config{Poisons: []sim.Poison{{Marker: "Bad", Fault: sim.CutOff}}})
	w := r.start()
	r.send("ana", fields{"context": strings.Repeat("A long shared context. ", 30), "items": series("Bad %d", items)})
	r.retain("ana", "I play the cello.")
	r.retain("ben", "I live in Oslo.")
	held := func(observations int64) func(view.Status) bool {
		return func(s view.Status) bool {
			return s.Observations == observations && s.Operations == view.OperationCounts{Waiting: 1} && s.Model.BanksOverAllowance == 1
		}
	}
	r.until("the bad message is held, and what came after it is remembered", held(2))
	r.retain("ana", "I have a cat.")
	s := r.until("a later event gets its turn too", held(3))

	calls, allowance := r.calls("", "Bad"), r.config.Rules.Policy.BankWasteTokens
	total, largest := billed(calls)
	t.Logf("%d calls and %d tokens", len(calls), total)
	if total < allowance || total > allowance+inFlight*largest {
		t.Errorf("%d calls cost %d tokens, and the allowance is %d", len(calls), total, allowance)
	}
	r.same("what is pending, and the states", []any{s.Events.Pending, s.Model.State, r.status("ana").Model.State}, []any{int64(items), "ok", "over_allowance"})

	must(w.Wake(t.Context(), "ana"))(t)
	testenv.Eventually(t, "a wake grants the allowance again", func() bool { total, _ := billed(r.calls("", "Bad")); return total > 2*allowance })
}

func TestPastItsAllowanceABankMakesOneCallAtATimeOnTheSchedule(t *testing.T) {
	r := newRig(t)
	r.config.Rules.Policy.BankWasteTokens, r.config.Batch, r.config.Slots = 1, 2, 1
	r.sim.Set(sim.Config{Fault: sim.Junk})
	r.start()
	r.retainTogether("ana", numbered("Locker", 40)...)
	testenv.Eventually(t, "six calls are made", func() bool { return len(r.sim.Calls()) >= 6 })
	for i, calls := 0, r.sim.Calls(); i < 5; i++ {
		if gap, want := calls[i+1].Start.Sub(calls[i].End), r.config.Rules.Policy.Backoff(i); gap < want {
			t.Errorf("call %d came %s after the last, and the schedule says %s", i+2, gap, want)
		}
	}
}

func TestAnEventThatHasJoinedTheFailingWorkDoesNotWaitBehindAllOfIt(t *testing.T) {
	r := newRig(t)
	p := &r.config.Rules.Policy
	p.BankWasteTokens, p.BackoffCap, r.config.Slots = 1, 50*time.Millisecond, 1
	r.sim.Set(sim.Config{Poisons: []sim.Poison{{Marker: "Bad"}}})
	w := r.start()
	r.retain("ana", "Bad news.")
	r.settle()
	r.check(w.SetPaused(t.Context(), true))
	for _, message := range []fields{{"items": series("Bad %d", 1000)}, saying("I have a cat.")} {
		r.send("ana", message)
		r.stored()
	}
	r.check(w.SetPaused(t.Context(), false))
	r.until("the event is remembered", func(s view.Status) bool { return s.Observations == 1 })
	if n := slices.IndexFunc(r.calls(memory.Extract, ""), func(c sim.Call) bool { return c.Mentions("cat") }); n > 3 {
		t.Errorf("%d calls came before the event's first", n)
	}
}

func TestAnOutageUsesNoneOfTheAllowance(t *testing.T) {
	r := newRig(t)
	r.config.Rules.Policy.BankWasteTokens = 5000
	r.config.Rules.Policy.BackoffBase, r.config.Rules.Policy.BackoffCap, r.config.Rules.Policy.BreakerFailures = time.Hour, time.Hour, 1
	r.sim.Set(sim.Config{Fault: sim.Unavailable})
	r.start()
	r.retainTogether("ana", numbered("Locker", 40)...)
	r.until("the breaker is open", func(s view.Status) bool { return s.Model.State == "unavailable" })
	r.sim.Set(sim.Config{})
	r.remembered(40)
}

func TestAnOutageDoesNotExcuseABadMessageThatCameBeforeIt(t *testing.T) {
	const allowance, inFlight = 5000, 8
	r := newRig(t)
	p := &r.config.Rules.Policy
	p.BankWasteTokens, p.BackoffBase, p.BackoffCap, p.BreakerFailures = allowance, time.Hour, time.Hour, 1
	r.sim.Set(sim.Config{Fault: sim.Unavailable})
	r.start()
	r.send("ana", fields{"items": series("Bad %d", 2000)})
	r.until("the breaker is open", func(s view.Status) bool { return s.Model.State == "unavailable" })
	r.sim.Set(sim.Config{Poisons: []sim.Poison{{Marker: "Bad", Fault: sim.ServerError}}})
	r.until("the message is held", func(s view.Status) bool {
		return s.Model.BanksOverAllowance == 1 && s.Model.State != "unavailable" && s.Operations == view.OperationCounts{Waiting: 1}
	})
	// A call is counted at more than 250 tokens.
	failed := slices.DeleteFunc(r.calls("", "Bad"), func(c sim.Call) bool { return c.Fault != sim.ServerError })
	if len(failed) > allowance/250+inFlight {
		t.Errorf("%d calls failed after the outage", len(failed))
	}
}

func TestAnObservationThatMakesCallsFailIsWithheldAndNoFactPaysForIt(t *testing.T) {
	for _, fault := range []sim.Fault{sim.Refused, sim.Junk, sim.BadRequest, sim.ServerError} {
		t.Run(string(fault), func(t *testing.T) {
			r := newAuditedRig(t)
			w := r.start()
			r.learn("ana", appending("old", fields{"items": slices.Insert(numbered("Drawer", 15), 6, bad)}))
			culprit, before := r.observation("ana", bad).ID, len(r.sim.Calls())
			r.sim.Set(sim.Config{Poisons: []sim.Poison{{Marker: "Atlantis", Fault: fault, Anywhere: true}}})
			r.retainTogether("ana", numbered("Locker", 20)...)
			r.remembered(36)
			calls := r.sim.Calls()[before:]
			total, _ := billed(calls)
			t.Logf("%d calls and %d tokens", len(calls), total)
			if fault == sim.Refused && (len(calls) > 12 || total > 12_000) {
				t.Errorf("%d calls and %d tokens", len(calls), total)
			}

			failures := must(r.read().ListFailures(t.Context(), view.Filter{Limit: 10}))(t).Items
			if len(failures) != 1 || failures[0].Kind != "withheld" || failures[0].Subject != fmt.Sprint(culprit) || r.status("ana").Failed.Observations != 1 {
				t.Errorf("the failures are %+v", failures)
			}
			r.same("the outcomes", len(r.announced("ana", "observation.withheld")), 1)
			r.same("what recall finds", must(w.Recall(t.Context(), "ana", memory.Query{Text: "Atlantis"}))(t)[0].Text, bad)

			faults := r.sim.Stats().Faults
			r.check(w.DefineMentalModel(t.Context(), "ana", "home", "Where do I live?"))
			r.learn("ana", saying("I play the cello."))
			r.same("the later faults, and the mental model", []any{r.sim.Stats().Faults - faults, r.mentalModel("ana", "home").State}, []any{0, "fresh"})

			r.sim.Set(sim.Config{})
			r.same("a replay", must(w.Replay(t.Context(), persistence.Replay{Bank: "ana"}))(t), map[policy.Kind]int{policy.Withheld: 1})
			r.learn("ana", saying("I have a cat."))
			r.same("whether it is shown again", r.calls(memory.Consolidate, "cat")[0].Shows("Atlantis"), true)
		})
	}
}

func TestObservationsAreTestedUnderALimitOfOneCallInFlight(t *testing.T) {
	for level, owner := range map[string][2]string{"fleet": {}, "tenant": {"acme", ""}, "bank": {"", "acme.ana"}} {
		t.Run(level, func(t *testing.T) {
			r := newAuditedRig(t)
			w := r.start()
			r.set(w, owner[0], owner[1], func(s *policy.Settings) { s.MaxInFlight = new(1) })
			r.learn("acme.ana", fields{"items": append(numbered("Drawer", 7), bad)})
			r.sim.Set(sim.Config{Latency: 5 * time.Millisecond, Poisons: []sim.Poison{{Marker: "Atlantis", Fault: sim.Refused, Anywhere: true}}})
			r.retain("acme.ana", "I play the cello.")
			r.flood(10, 10) // these wait in line for the one place
			s := r.settle()
			r.same("the observations, those withheld, and the most calls at once", []any{s.Observations, s.Failed.Observations, level != "fleet" || r.sim.Stats().Peak == 1}, []any{int64(19), int64(1), true})
			r.same("the ledger's tokens", s.Model.TokensToday, r.sim.Stats().Tokens)
		})
	}
}

func TestAMentalModelThatAlwaysGetsJunkCostsOneChainUntilItsInputsChange(t *testing.T) {
	r := newAuditedRig(t)
	r.sim.Set(sim.Config{Fault: sim.Junk, Purposes: []memory.Purpose{memory.Refresh}})
	w := r.start()
	refreshes := func(when string, want int) {
		t.Helper()
		r.settle()
		r.same("the refreshes "+when, []any{len(r.calls(memory.Refresh, "")), r.mentalModel("ana", "pets").State}, []any{want, "failed"})
	}
	r.learn("ana", saying("My pet is a cat."))
	r.check(w.DefineMentalModel(t.Context(), "ana", "pets", "Which pets?"))
	refreshes("of one chain", 4)
	for _, content := range numbered("Locker", 6) {
		r.learn("ana", saying(content))
	}
	r.check(w.DefineMentalModel(t.Context(), "ana", "pets", "Which pets?"))
	refreshes("after facts about other things, and the same question", 4)
	for _, content := range numbered("Pet", 7) {
		r.learn("ana", saying(content))
	}
	refreshes("after 7 changes, of which the 1st, 2nd and 4th are tried", 4+3)
	r.same("the outcomes", len(r.announced("ana", "mental_model.failed")), 1)
	must(w.Replay(t.Context(), persistence.Replay{}))(t)
	refreshes("after a replay", 4+3+4)
	r.check(w.DefineMentalModel(t.Context(), "ana", "pets", "Any pets?"))
	refreshes("after a new question", 4+3+4+4)
}

func TestRestatementsAndRebuildingFromThemNeedNoModel(t *testing.T) {
	const paris, times = "I live in Paris.", 4000
	r := newAuditedRig(t)
	r.config.Model = rewording{r.config.Model}
	r.start()
	items := make([]fields, times)
	for i := range items {
		items[i] = fields{"content": paris, "timestamp": time.Unix(int64(1e9+i), 0).UTC()}
	}
	r.learn("ana", fields{"items": items}, replacing("note", saying(paris)))
	r.same("the consolidations of 4,001 facts", len(r.calls(memory.Consolidate, "")), 1)

	before := len(r.sim.Calls())
	r.learn("ana", replacing("note", saying("I live in Paris!")))
	total, _ := billed(r.sim.Calls()[before:])
	if calls := len(r.sim.Calls()) - before; calls != 2 || total > 5000 {
		t.Errorf("a replace cost %d calls and %d tokens, want an extraction and a consolidation", calls, total)
	}
	r.same("the sources", r.observation("ana", "The user lives in Paris.").SourceCount, times+1)
}

// rewording is a model whose observations never have the words of their facts.
type rewording struct{ memory.Model }

func (m rewording) Ask(ctx context.Context, p memory.Prompt) (memory.Answer, error) {
	answer, err := m.Model.Ask(ctx, p)
	if p.Task == memory.Consolidate {
		answer.Changes = []memory.Change{{Action: memory.Create, Text: "The user lives in Paris."}}
		for _, fact := range p.Facts {
			answer.Changes[0].Facts = append(answer.Changes[0].Facts, fact.ID)
		}
	}
	return answer, err
}

func TestBatchesInFlightAtACrashAreAskedAgainAsBatchesButNotTwice(t *testing.T) {
	for crashes, want := range map[int]int{1: 8 + 8, 2: 8 + 8 + 40} {
		t.Run(fmt.Sprint(crashes), func(t *testing.T) {
			r := newAuditedRig(t)
			r.config.Batch, r.config.Slots, r.config.Rules.Policy.Lease = 5, 32, 2*time.Second
			r.prepare()
			r.retainTogether("ana", numbered("Locker", 40)...)
			for n := 1; n <= crashes; n++ {
				// The worker loses Postgres in mid-call, and so never records a result.
				r.sim.Set(sim.Config{Fault: sim.Hang})
				proxy := r.proxyDatabase()
				w := r.start()
				testenv.Eventually(t, "8 batches are in flight", func() bool { return r.sim.Stats().Calls == 8*n })
				proxy.Cut()
				r.check(w.stop())
			}
			r.config.Store = r.store
			r.sim.Set(sim.Config{})
			r.start()
			r.remembered(40)
			r.same("the extractions", len(r.calls(memory.Extract, "")), want)
		})
	}
}

package consumer_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/openai"
	"github.com/retaind/retaind/persistence"
)

// flood publishes events in turn to the banks, one fact each.
func (r *rig) flood(events, banks int) {
	for i := range events {
		must(r.js.PublishAsync(fmt.Sprint("retain.bank", i%banks), fmt.Appendf(nil, "Locker %d is mine.", i)))(r.t)
		if i%1000 == 999 {
			<-r.js.PublishAsyncComplete()
		}
	}
	<-r.js.PublishAsyncComplete()
}

// remembered waits until that many events are ok, and their facts consolidated.
func (r *rig) remembered(events int64) {
	r.t.Helper()
	r.until("every event is remembered", func(s view.Status) bool {
		return s.Events == view.EventCounts{Ingested: events} && s.Facts == view.FactCounts{Total: events}
	})
}

func TestOutageLosesNothingAndCostsLittle(t *testing.T) {
	for fault, state := range map[sim.Fault]string{sim.Unavailable: "unavailable", sim.Hang: "unavailable", sim.BadKey: "misconfigured", sim.NoCredit: "misconfigured"} {
		withAndWithoutWait(t, string(fault), func(t *testing.T, r *rig) {
			r.config.Slots = 16
			if fault == sim.Hang {
				r.config.Model = r.model(openai.Config{Timeout: time.Second})
			}
			p := r.config.Rules.Policy
			r.sim.Set(sim.Config{Fault: fault})
			r.start()
			r.flood(1000, 200)
			r.until("the breaker is open", func(s view.Status) bool { return s.Model.State == state && s.Model.LastError != "" })
			// Ten probe intervals are 50 backoff bases: work that went on retrying would show in the calls.
			before := len(r.calls(memory.Probe, ""))
			testenv.Eventually(t, "the open breaker has sent 11 more probes", func() bool { return len(r.calls(memory.Probe, "")) >= before+11 })
			during, probes := len(r.sim.Calls()), r.calls(memory.Probe, "")
			r.sim.Set(sim.Config{})
			back := time.Now()

			r.remembered(1000)
			if work := during - len(probes); work > 2*r.config.Slots {
				t.Errorf("%d calls beside the probes, on %d slots", work, r.config.Slots)
			}
			if most := int(back.Sub(probes[0].Start)/p.ProbeInterval) + 2; len(probes) > most {
				t.Errorf("%d probes, want at most %d", len(probes), most)
			}
			after := r.sim.Calls()[during:]
			first := slices.IndexFunc(after, func(c sim.Call) bool { return c.Purpose != memory.Probe })
			t.Logf("%d calls and %d probes in the outage; work resumed %s after it, at a probe interval of %s",
				during-len(probes), len(probes), after[first].Start.Sub(back), p.ProbeInterval)
		})
	}
}

func TestOutageOfConsolidationIsWokenByTheProbe(t *testing.T) {
	r := newRig(t)
	r.config.Rules.Policy.BackoffBase, r.config.Rules.Policy.BackoffCap = time.Hour, time.Hour
	r.sim.Set(sim.Config{Fault: sim.Unavailable, Purposes: []memory.Purpose{memory.Consolidate, memory.Probe}})
	r.config.Rules.Policy.BreakerFailures = 1
	r.start()
	r.flood(20, 20)
	r.until("the breaker is open", func(s view.Status) bool { return s.Model.State == "unavailable" && s.Operations.Waiting > 0 })
	r.sim.Set(sim.Config{})
	r.remembered(20)
}

func TestLoneEventOutlastsAnOutageTooQuietToTripTheBreaker(t *testing.T) {
	r := newRig(t)
	r.sim.Set(sim.Config{Fault: sim.Unavailable})
	r.start()
	r.retain("ana", "I live in Porto.")
	r.until("the replay's probe has failed", func(s view.Status) bool { return s.Events.GaveUp == 1 && s.Model.State == "unavailable" })
	r.sim.Set(sim.Config{})
	r.remembered(1)
	if n := len(r.calls(memory.Extract, "")); n != 3 {
		t.Errorf("%d calls, want 3", n)
	}
}

func TestEventThatBringsTheProviderDownCostsSixCalls(t *testing.T) {
	r := newRig(t)
	r.sim.Set(poison(memory.Extract, sim.ServerError))
	r.start()
	r.retainTogether("ana", bad)
	testenv.Eventually(t, "it is given up for good", func() bool {
		return r.number(`SELECT count(*) FROM tasks WHERE gave_up_at IS NOT NULL AND replay_at IS NULL`) == 1
	})
	if s := r.quiet(); len(r.calls("", "Atlantis")) != 6 || s.Model.State != "ok" {
		t.Errorf("%d calls, with the model %s", len(r.calls("", "Atlantis")), s.Model.State)
	}
}

func TestRandomFailuresLoseNothing(t *testing.T) {
	r := newRig(t)
	// With the default of 2, one event in a million meets six failures in a row.
	r.config.Rules.Policy.AutoReplays = 4
	r.sim.Set(sim.Config{Fault: sim.Unavailable, Rate: 0.1, Seed: 1})
	r.start()
	r.flood(2000, 40)
	r.remembered(2000)
	if r.sim.Stats().Faults == 0 {
		t.Error("no call failed")
	}
}

func TestJunkCostsTwoCallsAnEventAndThenNothing(t *testing.T) {
	r := newRig(t)
	r.sim.Set(sim.Config{Fault: sim.Junk})
	w := r.start()
	r.flood(100, 10)
	if s := r.quiet(); s.Events.GaveUp != 100 {
		t.Fatalf("got %+v", s.Events)
	}
	r.check(w.stop())
	r.start()
	r.quiet()
	for i := range 100 {
		if n := len(r.calls("", fmt.Sprintf("Locker %d is", i))); n != 2 {
			t.Errorf("event %d was in %d calls", i, n)
		}
	}
	if probes := r.calls(memory.Probe, ""); len(probes) > 0 {
		t.Errorf("%d probes", len(probes))
	}
}

func TestOpenBreakerSendsNoProbeWhileNoWorkWaits(t *testing.T) {
	r := newRig(t)
	r.config.Rules.Provider = memory.IdentityOf(r.config.Model)
	r.exec(`INSERT INTO providers (id, name, breaker, cause) VALUES ($1, '', 'open', 'unavailable')`, r.config.Rules.Provider.ID)
	writer := r.store.Writer(r.config.Rules)
	if probe := must(writer.StartProbe(t.Context(), must(r.store.Fleet(t.Context()))(t), memory.Usage{}, time.Second))(t); probe != nil {
		t.Fatal("a probe went out")
	}
	r.start()
	r.retain("ana", "I live in Porto.")
	r.remembered(1)
	if calls := r.sim.Calls(); len(calls) < 3 || calls[0].Purpose != memory.Probe {
		t.Errorf("got %d calls, the first for %s", len(calls), calls[0].Purpose)
	}
}

func TestWholeFleetWaitsAsLongAsItIsTold(t *testing.T) {
	const wait = time.Second
	r := newRig(t)
	r.config.Rules.Policy.BackoffCap = wait
	r.sim.Set(sim.Config{Fault: sim.Throttled, Count: 1, RetryAfter: wait})
	r.start()
	r.start()
	r.retain("ana", "I live in Porto.")
	testenv.Eventually(t, "the fleet is told to wait", func() bool { return r.number(`SELECT count(throttled_until) FROM providers`) == 1 })
	r.flood(10, 10)
	r.remembered(11)
	if calls := r.sim.Calls(); calls[1].Start.Sub(calls[0].Start) < wait {
		t.Errorf("the next call came after %s", calls[1].Start.Sub(calls[0].Start))
	}
}

func TestThrottlingSpendsNoAttempt(t *testing.T) {
	r := newRig(t)
	r.config.Rules.Policy.AutoReplays = 0
	r.sim.Set(sim.Config{Fault: sim.Throttled, Count: 6, RetryAfter: 10 * time.Millisecond})
	r.start()
	r.retain("ana", "I live in Porto.")
	r.remembered(1)
}

func TestFactThatBreaksConsolidationBlocksNoOther(t *testing.T) {
	for fault, want := range map[sim.Fault]view.FactCounts{sim.Junk: {Total: 31, SetAside: 1}, sim.ServerError: {Total: 31, Unconsolidated: 1}} {
		withAndWithoutWait(t, string(fault), func(t *testing.T, r *rig) {
			r.sim.Set(poison(memory.Consolidate, fault))
			w := r.start()
			r.retainTogether("ana", slices.Insert(numbered("Locker", 20), 3, bad)...)
			r.until("its neighbours are consolidated", func(s view.Status) bool { return s.Observations == 20 })
			r.retainTogether("ana", numbered("Drawer", 10)...)
			r.until("later facts are too", func(s view.Status) bool { return s.Observations == 30 && s.Facts == want })
			if found := must(w.Recall(t.Context(), "ana", memory.Query{Text: "Atlantis"}))(t); len(found) != 1 {
				t.Errorf("recall found %d, want the fact", len(found))
			}
			if n := len(r.calls(memory.Consolidate, "Atlantis")); fault == sim.Junk && n != 2 {
				t.Errorf("%d calls, want 2", n)
			}

			r.sim.Set(sim.Config{})
			must(w.Replay(t.Context(), persistence.Replay{}))(t)
			r.remembered(31)
		})
	}
}

func TestPauseHoldsCallsAndNotIntake(t *testing.T) {
	r := newRig(t)
	w := r.start()
	r.check(w.SetPaused(t.Context(), true))
	r.flood(20, 5)
	r.stored()
	if s := r.status(""); s.Events.Pending != 20 || s.Model.State != "paused" || r.sim.Stats().Calls != 0 {
		t.Errorf("got %+v, %s, %d calls", s.Events, s.Model.State, r.sim.Stats().Calls)
	}
	r.check(w.SetPaused(t.Context(), false))
	r.remembered(20)
}

func TestFactKnownToBreakConsolidationDelaysNoNewFact(t *testing.T) {
	r := newRig(t)
	r.config.Rules.Policy = plain()
	r.sim.Set(poison(memory.Consolidate, sim.ServerError))
	w := r.start()
	r.retain("ana", bad)
	r.await(1, "consolidate", "-NAK")
	// As it stands once it has been singled out and its neighbours have gone through.
	r.exec(`UPDATE tasks SET strikes = 8, max_batch = 1; UPDATE operations SET retries = 0`)
	must(w.Wake(t.Context(), "ana"))(t)
	if nak := r.await(2, "consolidate", "-NAK")[1]; nak.delay != 30*time.Minute {
		t.Errorf("its next try is in %s", nak.delay)
	}
	for i, content := range numbered("Locker", 3) {
		r.retain("ana", content)
		r.until("the new fact is consolidated", func(s view.Status) bool { return s.Observations == int64(i+1) })
	}
	if n := len(r.calls(memory.Consolidate, "Atlantis")); n != 2 {
		t.Errorf("the new facts brought its retry forward: %d calls", n)
	}
}

func TestContextTooSmallForAnyCallOpensTheBreaker(t *testing.T) {
	r := newRig(t)
	r.config.Slots = 1
	w := r.start()
	r.check(w.SetPaused(t.Context(), true))
	r.flood(400, 10)
	r.stored()
	r.sim.Set(sim.Config{Fault: sim.TooLarge})
	r.check(w.SetPaused(t.Context(), false))
	r.until("the breaker is open", func(s view.Status) bool { return s.Model.State == "misconfigured" })
	r.sim.Set(sim.Config{})
	r.remembered(400)
}

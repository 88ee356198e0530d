package consumer_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/openai"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

const bad = "I live in Atlantis."

func poison(task memory.Purpose, fault sim.Fault) sim.Config {
	return sim.Config{Poisons: []sim.Poison{{Marker: "Atlantis", Purpose: task, Fault: fault}}}
}

// believed counts the numbered sentences that made it into observations.
func (r *rig) believed() int {
	return r.number(`SELECT count(DISTINCT m) FROM observations, regexp_matches(text, '\w+ \d+ is mine', 'g') m`)
}

func TestFailingExtractionCostsTwoCallsAndHarmsNoNeighbour(t *testing.T) {
	for fault, cause := range map[sim.Fault]policy.Class{
		sim.Junk: policy.BadOutput, sim.InventedIDs: policy.BadOutput, sim.CutOff: policy.BadOutput, sim.Refused: policy.Refused,
		sim.ServerError: policy.Unavailable, sim.Reset: policy.Unavailable, sim.BadRequest: policy.Misconfigured,
	} {
		withAndWithoutWait(t, string(fault), func(t *testing.T, r *rig) {
			r.config.Rules.Policy.AutoReplays = 0
			r.sim.Set(poison(memory.Extract, fault))
			w := r.start()
			r.retainTogether("ana", "I play the cello.", bad, "I have a cat.")
			s := r.quiet()
			if e := r.event("ana", bad); e.State != "ingested" || e.Extraction != "gave_up" || e.Cause != string(cause) {
				t.Errorf("got %+v", e)
			}
			if s.Events != (view.EventCounts{Ingested: 3, GaveUp: 1}) || s.Observations != 2 || s.Model.State != "ok" {
				t.Errorf("got %+v, with the model %s", s.Counts, s.Model.State)
			}

			r.check(w.stop())
			w = r.start()
			r.retainTogether("ana", bad)
			r.request(policy.Extract, "ana")
			must(w.Wake(t.Context(), ""))(t)
			r.quiet()
			if calls := r.calls("", "Atlantis"); len(calls) != 2 || len(calls[1].Prompt.Chunks) != 1 {
				t.Fatalf("%d calls, want 2, the last alone", len(calls))
			}

			r.sim.Set(sim.Config{})
			must(w.Replay(t.Context(), persistence.Replay{Bank: "ana"}))(t)
			if s := r.settle(); s.Events.GaveUp != 0 || s.Observations != 3 {
				t.Errorf("after a replay: %+v", s.Counts)
			}
		})
	}
}

func TestExtractionThatFailsOnceRecovers(t *testing.T) {
	r := newRig(t)
	r.sim.Set(sim.Config{Fault: sim.Junk, Count: 1})
	r.start()
	r.retainTogether("ana", "I play the cello.")
	s := r.settle()
	if e := r.event("ana", "I play the cello."); e.Extraction != "ok" || s.Facts.Total != 1 || len(r.calls(memory.Extract, "")) != 2 {
		t.Errorf("got %+v and %+v", e, s.Counts)
	}
}

func TestEventThatWaitsForItsRetryHoldsUpNoOther(t *testing.T) {
	r := newRig(t)
	r.config.Rules.Policy = plain()
	r.sim.Set(poison(memory.Extract, sim.Junk))
	r.start()
	r.retain("ana", bad)
	if nak := r.await(1, "extract", "-NAK")[0]; nak.delay != time.Minute {
		t.Errorf("the retry is in %s", nak.delay)
	}
	r.retain("ana", "I play the cello.")
	r.until("the new event is remembered", func(s view.Status) bool { return s.Observations == 1 && s.Events.Pending == 1 })
	if n := len(r.calls("", "Atlantis")); n != 1 {
		t.Errorf("the new event brought the retry forward: %d calls", n)
	}
}

func TestRefusalAloneGivesUpAtOnce(t *testing.T) {
	r := newRig(t)
	r.sim.Set(poison(memory.Extract, sim.Refused))
	r.start()
	r.retain("ana", bad)
	if s := r.quiet(); s.Events.GaveUp != 1 || r.sim.Stats().Calls != 1 {
		t.Errorf("got %+v after %d calls", s.Events, r.sim.Stats().Calls)
	}
}

func TestTooLargeIsNeverSentAgainUnchanged(t *testing.T) {
	r := newRig(t)
	most, _ := r.config.Model.Size(memory.Prompt{Task: memory.Consolidate})
	r.sim.Set(sim.Config{ContextTokens: int(most.Input) + 150})
	r.start()
	long := strings.Join(numbered("Drawer", 130), " ")
	r.retainTogether("ana", numbered("Locker", 40)...)
	r.retain("ana", fmt.Sprintf(`{"id": "long", "content": %q}`, long))
	s := r.quiet()
	if s.Events != (view.EventCounts{Ingested: 41}) || r.believed() != 170 || r.event("ana", "long").Content != long {
		t.Errorf("got %+v", s.Counts)
	}
	seen, refused := map[string]bool{}, map[memory.Purpose]int{}
	for _, call := range r.sim.Calls() {
		prompt := fmt.Sprint(call.Prompt)
		if seen[prompt] {
			t.Fatalf("sent twice: %s", prompt)
		}
		if seen[prompt] = true; call.Fault == sim.TooLarge {
			refused[call.Purpose]++
		}
	}
	if refused[memory.Extract] == 0 || refused[memory.Consolidate] == 0 {
		t.Errorf("the context never overflowed: %v", refused)
	}
}

func TestWhatCannotBeSplitGivesUpAtOnce(t *testing.T) {
	r := newRig(t)
	r.sim.Set(poison(memory.Extract, sim.TooLarge))
	r.start()
	r.retainTogether("ana", bad)
	r.quiet()
	if e := r.event("ana", bad); e.Cause != "too_large" || e.Extraction != "gave_up" || r.sim.Stats().Calls != 1 {
		t.Errorf("got %+v after %d calls", e, r.sim.Stats().Calls)
	}
}

func TestCallsAreSizedToTheConfiguredContext(t *testing.T) {
	r := newRig(t)
	r.config.Model = r.model(openai.Config{ContextTokens: 2048})
	r.sim.Set(sim.Config{ContextTokens: 2048})
	r.start()
	r.retainTogether("ana", numbered("Locker", 120)...)
	r.retain("ana", strings.Join(numbered("Drawer", 300), " "))
	if s := r.settle(); r.believed() != 420 || r.sim.Stats().Faults != 0 {
		t.Errorf("got %+v, and %d failed calls", s.Counts, r.sim.Stats().Faults)
	}
}

func TestBackfillMakesSeveralCallsAtOnce(t *testing.T) {
	r := newRig(t)
	model := r.holdModel()
	r.start()
	r.retainTogether("ana", numbered("Locker", 200)...)
	testenv.Eventually(t, "five calls are open", func() bool { return len(r.calls(memory.Extract, "")) == 5 })
	close(model.release)
	if s := r.settle(); s.Observations != 200 {
		t.Errorf("got %+v", s.Counts)
	}
}

func TestFailLoudlyExitsInsteadOfGivingUp(t *testing.T) {
	r := newRig(t)
	r.config.Rules.FailLoudly = true
	r.sim.Set(poison(memory.Extract, sim.Junk))
	w := r.start()
	r.retainTogether("ana", bad)
	for range 2 { // the second worker exits too, and calls nothing
		<-w.ended
		if w.err == nil || !strings.Contains(w.err.Error(), "bad_output") || r.event("ana", bad).State != "pending" || r.sim.Stats().Calls != 2 {
			t.Fatalf("got %v, with %+v after %d calls", w.err, r.event("ana", bad), r.sim.Stats().Calls)
		}
		w = r.launch()
	}
}

func TestAttemptIsRecordedBeforeTheCall(t *testing.T) {
	r := newRig(t)
	r.config.Rules.Policy.AutoReplays = 0
	r.sim.Set(sim.Config{Fault: sim.Hang})
	// Each worker loses Postgres in mid-call, and so never records a result.
	for n := 1; n <= 2; n++ {
		proxy := r.proxyDatabase()
		w := r.start()
		r.retainTogether("ana", bad)
		testenv.Eventually(t, "the call is made", func() bool { return r.sim.Stats().Calls == n })
		proxy.Cut()
		r.check(w.stop())
		r.exec(`UPDATE operations SET lease_until = now()`)
	}
	r.config.Store = r.store
	r.sim.Set(sim.Config{})
	r.start()
	r.quiet()
	if e := r.event("ana", bad); e.Extraction != "gave_up" || e.Cause != "unavailable" || r.sim.Stats().Calls != 2 {
		t.Errorf("got %+v after %d calls", e, r.sim.Stats().Calls)
	}
	r.until("both reservations are settled as lost", func(s view.Status) bool {
		return len(s.Usage) == 1 && s.Usage[0].Result == "lost" && s.Usage[0].Calls == 2
	})
}

func TestCleanShutdownRefundsTheAttempt(t *testing.T) {
	r := newRig(t)
	r.sim.Set(sim.Config{Fault: sim.Hang})
	for n := 1; n <= 3; n++ {
		w := r.start()
		r.retainTogether("ana", bad)
		testenv.Eventually(t, "the call is made", func() bool { return r.sim.Stats().Calls == n })
		r.check(w.stop())
		if e := r.event("ana", bad); e.State != "pending" || e.Attempts != 0 || r.number(`SELECT count(*) FROM calls`) != 0 {
			t.Fatalf("got %+v", e)
		}
	}
}

func TestDrainLetsACallFinish(t *testing.T) {
	r := newRig(t)
	r.config.DrainTimeout = time.Minute
	model := r.holdModel()
	w := r.start()
	r.retain("ana", "I live in Porto.")
	<-model.entered
	w.cancel()
	close(model.release)
	r.check(w.stop())
	if s := r.status(""); s.Events.Ingested != 1 || s.Facts.Total != 1 {
		t.Errorf("got %+v", s.Counts)
	}
}

func TestBadEventIsRejectedAndBlocksNothing(t *testing.T) {
	r := newRig(t)
	r.exec(`ALTER TABLE chunks ADD CHECK (text NOT LIKE '%Atlantis%')`)
	r.prepare()
	r.retain("ana", "I play the cello.", `{"content": `, bad, "I have a cat.")
	r.start()
	if s := r.settle(); s.Events != (view.EventCounts{Ingested: 2, Rejected: 2}) {
		t.Errorf("got %+v", s.Events)
	}
	if n := r.number(`SELECT count(*) FROM rejections WHERE (cause, body) IN (('invalid_json', '{"content": '), ('unstorable', $1))`, []byte(bad)); n != 2 {
		t.Errorf("%d rejections have their cause and body", n)
	}
}

package consumer_test

import (
	"context"
	"math"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/openai"
)

// otherProvider is a second simulator, and a model of that name on it.
func (r *rig) otherProvider(name string) (*sim.Server, memory.Model) {
	other := sim.New(sim.Config{Record: true})
	server := httptest.NewServer(other)
	r.t.Cleanup(server.Close)
	model := openai.New(openai.Config{BaseURL: server.URL + "/v1", Model: name})
	r.t.Cleanup(model.Close)
	return other, model
}

func providerStates(s view.Status) (states []string) {
	for _, p := range s.Model.Providers {
		states = append(states, p.State)
	}
	return slices.Sorted(slices.Values(states))
}

func TestAWorkerWithAStaleKeyStepsAsideAndComesBackWithANewOne(t *testing.T) {
	r := newRig(t)
	r.config.Rules.Policy.BackoffBase, r.config.Rules.Policy.BackoffCap = time.Hour, time.Hour
	r.sim.Set(sim.Config{APIKey: "new"})
	var key atomic.Pointer[string]
	key.Store(new("stale"))
	r.config.Model = r.model(openai.Config{APIKey: "new"})
	healthy := r.start()
	r.config.Model = r.model(openai.Config{APIKeyFunc: func() string { return *key.Load() }})
	r.start()
	sent := int64(0)
	s := r.until("the stale worker has met its failure, and both are listed", func(s view.Status) bool {
		if s.Events.Pending == 0 && s.Events.Ingested == sent {
			sent++
			r.retain("bank"+strings.Repeat("x", int(sent)), "I live in Porto.")
		}
		return slices.Equal(providerStates(s), []string{"misconfigured", "ok"})
	})
	r.flood(40, 20)
	r.remembered(sent + 40)
	if trouble := s.Model.OthersInTrouble(); s.Model.State != "ok" || len(trouble) != 1 || trouble[0].LastError == "" || trouble[0].FailingSince.IsZero() {
		t.Errorf("got %+v", s.Model)
	}
	r.awaitLog("this provider's work is held")

	r.check(healthy.stop())
	key.Store(new("new"))
	r.retain("ana", "I play the cello.")
	r.remembered(sent + 41)
}

func TestAFleetRidesOutADeadProviderOnItsFallbackAndReturns(t *testing.T) {
	for _, fault := range []sim.Fault{sim.Unavailable, sim.NoCredit} {
		t.Run(string(fault), func(t *testing.T) {
			r := newRig(t)
			p := &r.config.Rules.Policy
			p.BackoffBase, p.BackoffCap, p.AutoReplays = time.Hour, time.Hour, 0
			var spare *sim.Server
			spare, r.config.Fallback = r.otherProvider("spare")
			r.config.Prices = map[string]memory.Price{"spare": {Input: 3, Output: 3}}
			r.sim.Set(sim.Config{Fault: fault})
			r.fleet(2)
			r.flood(60, 20)
			r.remembered(60)
			r.same("the state", r.status("").Model.State, "ok")

			r.sim.Set(sim.Config{})
			r.until("a probe has passed", func(s view.Status) bool { return slices.Equal(providerStates(s), []string{"ok", "ok"}) })
			// Each worker hears of that at its own next look.
			for n := 0; len(r.calls(memory.Consolidate, "Drawer")) == 0; n++ {
				r.learn("ana", saying(numbered("Drawer", n+1)[n]))
			}
			tokens := spare.Stats().Tokens
			r.same("the fallback's tokens", int64(r.number(`SELECT sum(input + output) FROM model_usage WHERE bank = '' AND model = 'spare'`)), tokens)
			if cost := r.status("").Model.CostToday; math.Abs(cost-3*float64(tokens)/1e6) > 1e-9 {
				t.Errorf("%d tokens of the fallback cost %f", tokens, cost)
			}
		})
	}
}

func TestTheAttemptCapCountsAcrossAProviderAndItsFallback(t *testing.T) {
	r := newRig(t)
	r.config.Rules.Policy.AutoReplays = 0
	r.config.Rules.Policy.BackoffBase, r.config.Rules.Policy.BackoffCap = time.Hour, time.Hour
	var spare *sim.Server
	spare, r.config.Fallback = r.otherProvider("spare")
	r.sim.Set(sim.Config{Fault: sim.Unavailable})
	spare.Set(poison(memory.Extract, sim.Junk))
	r.start()
	r.retain("ana", bad)
	r.same("what is given up", r.settle().Events.GaveUp, int64(1))
	r.same("the calls to each", []int{len(r.calls("", "Atlantis")), spare.Stats().Calls}, []int{1, 1})
}

func TestAConsolidatorHasItsOwnBreaker(t *testing.T) {
	r := newRig(t)
	var strong *sim.Server
	strong, r.config.Consolidator = r.otherProvider("strong")
	strong.Set(sim.Config{Fault: sim.BadKey})
	r.start()
	r.retain("ana", "I live in Porto.")
	r.until("its breaker is open", func(s view.Status) bool { return s.Model.State == "misconfigured" })
	r.retain("ana", "I play the cello.")
	r.until("extraction goes on", func(s view.Status) bool { return s.Facts == view.FactCounts{Total: 2, Unconsolidated: 2} })
	strong.Set(sim.Config{})
	r.remembered(2)
	r.same("the main model's calls", r.callCounts(), []int{2, 0, 0})
}

func TestAModelWithTwoRolesIsAlwaysKnownByTheKindsOfBoth(t *testing.T) {
	r := newRig(t)
	_, strong := r.otherProvider("strong")
	r.config.Consolidator, r.config.Fallback = strong, strong
	r.exec(`CREATE TABLE announced (kinds text[]);
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO announced VALUES (NEW.kinds); RETURN NEW; END';
		CREATE TRIGGER note BEFORE INSERT ON providers FOR EACH ROW EXECUTE FUNCTION note()`)
	r.start()
	testenv.Eventually(t, "all three roles are announced", func() bool { return r.number(`SELECT count(*) FROM announced`) >= 3 })
	r.same("the kinds", r.column(`SELECT DISTINCT kinds::text FROM announced WHERE kinds <> '{extract}'`), []string{"{consolidate,extract,refresh}"})
}

func TestRateLimitsDoNotAdvanceTheBackoffSchedule(t *testing.T) {
	r := newRig(t)
	r.config.Rules.Policy = plain()
	faults := []sim.Fault{sim.Throttled, sim.Throttled, sim.Unavailable}
	r.config.Model = before{r.config.Model, func(p memory.Prompt) {
		if p.Task == memory.Consolidate {
			r.sim.Set(sim.Config{Fault: faults[0], RetryAfter: time.Millisecond})
			faults = faults[1:]
		}
	}}
	r.start()
	r.retain("ana", "I live in Porto.")
	r.same("the first delay", r.await(1, "consolidate", "-NAK")[0].delay, time.Minute)
}

// before is a model that does something before each call.
type before struct {
	memory.Model
	do func(memory.Prompt)
}

func (m before) Ask(ctx context.Context, p memory.Prompt) (memory.Answer, error) {
	m.do(p)
	return m.Model.Ask(ctx, p)
}

func TestRetryAfterOnA503IsObeyed(t *testing.T) {
	const wait = 500 * time.Millisecond
	r := newRig(t)
	r.sim.Set(sim.Config{Fault: sim.Unavailable, Count: 1, RetryAfter: wait})
	r.start()
	r.retain("ana", "I live in Porto.")
	r.remembered(1)
	if calls := r.sim.Calls(); calls[1].Start.Sub(calls[0].Start) < wait {
		t.Errorf("the next call came after %s", calls[1].Start.Sub(calls[0].Start))
	}
}

func TestAModelThatPanicsFailsOnlyThatCall(t *testing.T) {
	r := newRig(t)
	r.config.Rules.Policy.AutoReplays = 0
	r.config.Model = before{r.config.Model, func(p memory.Prompt) {
		if len(p.Chunks) > 0 && p.Chunks[0].Text == bad {
			panic(bad)
		}
	}}
	r.start()
	r.retainTogether("ana", bad, "I have a cat.")
	s, e := r.settle(), r.event("ana", bad)
	if s.Observations != 1 || e.Extraction != "gave_up" || !strings.Contains(e.Error, "panicked") || strings.Contains(e.Error+r.logs.String(), "Atlantis") {
		t.Errorf("got %+v and %+v, or the text was logged", s.Counts, e)
	}
}

func TestStatusTellsOfFailuresThatHaveNotOpenedTheBreaker(t *testing.T) {
	for name, config := range map[string]sim.Config{
		"a quiet outage":                   {Fault: sim.Unavailable},
		"an unknown 4xx whose probe hangs": {Fault: sim.Hang, Purposes: []memory.Purpose{memory.Probe}, Poisons: []sim.Poison{{Marker: "Porto", Fault: sim.BadKey}}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.config.Rules.Policy.BackoffBase, r.config.Rules.Policy.BackoffCap = time.Hour, time.Hour
			r.sim.Set(config)
			w := r.start()
			r.retain("ana", "I live in Porto.")
			r.await(1, "extract", "-NAK")
			if m := r.status("").Model; m.State == "ok" || m.FailingSince.IsZero() || m.LastError == "" {
				t.Errorf("got %+v", m)
			}
			r.sim.Set(sim.Config{})
			testenv.Eventually(t, "it has recovered", func() bool {
				must(w.Wake(t.Context(), ""))(t)
				s := r.status("")
				return s.Observations == 1 && s.Model.State == "ok" && s.Model.FailingSince.IsZero()
			})
		})
	}
}

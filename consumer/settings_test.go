package consumer_test

import (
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

func (r *rig) set(w *running, tenant, bank string, edit func(*policy.Settings)) {
	r.t.Helper()
	r.check(w.ChangeSettings(r.t.Context(), tenant, bank, edit))
}

func (r *rig) tenant(name string) view.Status {
	r.t.Helper()
	return must(r.read().StatusOf(r.t.Context(), view.Scope{Tenant: name}))(r.t)
}

// busyBanks gives each of that many banks of a tenant an event.
func (r *rig) busyBanks(tenant string, banks int) {
	for i := range banks {
		must(r.js.PublishAsync(fmt.Sprint("retain.", tenant, ".bank", i), fmt.Appendf(nil, "Locker %d belongs to %s.", i, tenant)))(r.t)
	}
	<-r.js.PublishAsyncComplete()
}

func TestATenantOverItsBudgetHarmsNoOtherAndResumesWhenItIsRaised(t *testing.T) {
	const budget = 10_000
	r := newRig(t)
	r.config.Rules.Policy.BackoffCap = time.Hour
	w := r.start()
	r.fleet(1)
	r.set(w, "acme", "", func(s *policy.Settings) { s.DailyTokens = new(int64(budget)) })
	r.busyBanks("acme", 30)
	r.stored()
	r.until("the tenant is held", func(s view.Status) bool {
		return s.Operations.Queued+s.Operations.Running == 0 && r.number(`SELECT count(*) FROM operations WHERE cause <> 'over_budget'`) == 0
	})
	r.retain("other.ana", "I live in Porto.")
	r.until("the other is served", func(view.Status) bool { return r.tenant("other").Observations == 1 })
	used, _ := billed(slices.DeleteFunc(r.sim.Calls(), func(c sim.Call) bool { return !c.Shows("acme") }))
	if m := r.tenant("acme").Model; used > budget || used < budget/2 || m.TokensToday != used || m.State != "over_budget" || m.DailyTokens != budget {
		t.Errorf("the provider billed %d of %d, and the status says %+v", used, budget, m)
	}
	r.same("the others' states", []string{r.tenant("other").Model.State, r.status("").Model.State}, []string{"ok", "ok"})

	r.set(w, "acme", "", func(s *policy.Settings) { s.DailyTokens = nil })
	r.remembered(31)
}

func TestATenantsCallsInFlightStayWithinItsLimit(t *testing.T) {
	r := newRig(t)
	r.config.Rules.Policy.Lease = time.Hour // so that only the end of a call can wake the next
	r.sim.Set(sim.Config{Latency: 5 * time.Millisecond})
	w := r.start()
	r.fleet(1)
	r.set(w, "acme", "", func(s *policy.Settings) { s.MaxInFlight = new(2) })
	r.busyBanks("acme", 30)
	r.remembered(30)
	r.same("the most calls at once", r.sim.Stats().Peak <= 2, true)
}

func TestATenantAtItsLimitHoldsNoSlotFromOthers(t *testing.T) {
	r := newRig(t)
	r.config.Slots = 2
	r.sim.Set(sim.Config{Poisons: []sim.Poison{{Marker: "acme", Fault: sim.Hang}}})
	w := r.start()
	r.set(w, "acme", "", func(s *policy.Settings) { s.MaxInFlight = new(1) })
	r.busyBanks("acme", 10)
	r.retain("other.ana", "I live in Porto.")
	r.until("the other is served", func(s view.Status) bool { return s.Observations == 1 })
	r.same("the tenant's calls", len(r.calls("", "acme")), 1)
}

func TestATenantWithManyBusyBanksDelaysAnotherByAboutOneRound(t *testing.T) {
	const slots, banks = 4, 2000
	r := newRig(t)
	r.config.Slots = slots
	// Calls end only when the test lets them, so the count of rounds does not depend on speed.
	finish := make(chan struct{})
	r.config.Model = before{r.config.Model, func(memory.Prompt) {
		select {
		case <-finish:
		case <-t.Context().Done():
		}
	}}
	r.start()
	r.busyBanks("acme", banks)
	r.retain("other.ana", "I live in Porto.")
	r.stored()
	ended := 0
	testenv.Eventually(t, "the other tenant's event is extracted", func() bool {
		r.until("every slot is in a call", func(s view.Status) bool { return s.Model.CallsInFlight == slots })
		if r.number(`SELECT count(*) FROM calls WHERE bank = 'other.ana'`)+len(r.calls("", "Porto")) > 0 {
			return true
		}
		finish <- struct{}{}
		ended++
		return false
	})
	t.Logf("it began after %d calls on %d slots had ended", ended, slots)
	if ended > banks/20 {
		t.Errorf("it waited for %d of the %d calls before it", ended, banks)
	}
}

func TestAPauseHoldsOnlyItsOwnTenantOrBank(t *testing.T) {
	for _, scope := range []view.Scope{{Tenant: "acme"}, {Bank: "acme.ana"}} {
		t.Run(scope.String(), func(t *testing.T) {
			r := newRig(t)
			r.config.Rules.Policy.BackoffCap = time.Hour
			w := r.start()
			r.set(w, scope.Tenant, scope.Bank, func(s *policy.Settings) { s.Paused = new(true) })
			r.retain("acme.ana", "I live in Porto.")
			r.retain("acmeish.ana", "I live in Oslo.")
			r.until("only the other is served", func(s view.Status) bool {
				return s.Observations == 1 && s.Operations == view.OperationCounts{Waiting: 1}
			})
			r.same("the calls and the state", []any{len(r.calls("", "Porto")), r.status("acme.ana").Model.State}, []any{0, "paused"})
			r.set(w, scope.Tenant, scope.Bank, func(s *policy.Settings) { s.Paused = nil })
			r.remembered(2)
		})
	}
}

func TestTheNearestLevelSteersPromptsAndTheWaitToBatch(t *testing.T) {
	r := newRig(t)
	p := r.usePuppet(nil)
	w := r.start()
	r.set(w, "", "", func(s *policy.Settings) { s.Instructions, s.BatchWait = new("fleet"), new(time.Hour) })
	r.set(w, "acme", "", func(s *policy.Settings) { s.Instructions, s.BatchWait = new("tenant"), new(time.Duration(0)) })
	r.set(w, "", "acme.ben", func(s *policy.Settings) { s.Instructions = new("") })
	r.retain("acme.ana", "I live in Porto.")
	r.retain("acme.ben", "I live in Oslo.")
	r.retain("cy", "I live in Lima.")
	r.until("only the tenant's banks go on", func(s view.Status) bool { return s.Observations == 2 })
	r.batching("cy", policy.Extract, 1)
	r.set(w, "", "", func(s *policy.Settings) { s.BatchWait = nil })
	r.remembered(3)

	var got []string
	for _, prompt := range p.asked(memory.Extract) {
		got = append(got, prompt.Chunks[0].Text+prompt.Instructions)
	}
	for _, prompt := range p.asked(memory.Consolidate) {
		got = append(got, prompt.Facts[0].Text+prompt.Instructions)
	}
	r.sameSet("the instructions", got, slices.Repeat([]string{"I live in Porto.tenant", "I live in Oslo.", "I live in Lima.fleet"}, 2))
}

func TestEachBankGetsTheTemplatesOfItsLevelAndKeepsItsOwn(t *testing.T) {
	r := newAuditedRig(t)
	w := r.start()
	models := func(want ...string) {
		t.Helper()
		r.settle()
		r.sameSet("the answered mental models", r.column(`SELECT concat_ws(' ', bank, name, question) FROM mental_models WHERE answer <> ''`), want)
	}
	r.learn("acme.ana", saying("I live in Porto."))
	r.learn("other.cy", saying("I live in Lima."))
	r.set(w, "acme", "", func(s *policy.Settings) { s.MentalModels = map[string]string{"home": "Where?"} })
	models("acme.ana home Where?")
	r.learn("acme.ben", saying("I live in Oslo."))
	models("acme.ana home Where?", "acme.ben home Where?")

	r.check(w.DefineMentalModel(t.Context(), "acme.ben", "home", "Which city?"))
	r.set(w, "acme", "", func(s *policy.Settings) { s.MentalModels["home"] = "Where now?" })
	models("acme.ana home Where now?", "acme.ben home Which city?")
	r.set(w, "acme", "", func(s *policy.Settings) { s.MentalModels = nil })
	models("acme.ben home Which city?")
}

func TestAWorkerChangesOnlyWhatItSetsAndNeverAnOperatorsSetting(t *testing.T) {
	r := newRig(t)
	inForce := func() []any {
		m := r.status("").Model
		return []any{m.DailyTokens, m.BankDailyTokens, r.streamInfo("RETAIND_OUTCOMES").Config.MaxAge}
	}
	r.config.Limits = nil
	r.config.Environment = persistence.Environment{DailyTokens: new(int64(500)), BankDailyTokens: new(int64(50)), KeepOutcomes: new(time.Hour)}
	w := r.start()
	r.awaitLog(`"setting":"RETAIND_DAILY_TOKENS","old":"20000000","new":"500"`)
	r.awaitLog(`"setting":"RETAIND_KEEP_OUTCOMES","old":"168h0m0s","new":"1h0m0s"`)

	changes := strings.Count(r.logs.String(), `"setting"`)
	r.config.Environment = persistence.Environment{}
	r.start()
	r.same("after a worker that sets nothing", append(inForce(), strings.Count(r.logs.String(), `"setting"`)), []any{int64(500), int64(50), time.Hour, changes})

	r.set(w, "", "", func(s *policy.Settings) { s.DailyTokens = new(int64(900)) })
	r.config.Environment.DailyTokens = new(int64(700))
	r.start()
	r.same("after an operator's change and a restart", inForce()[0], int64(900))
	r.set(w, "", "", func(s *policy.Settings) { s.DailyTokens = nil })
	r.same("once that is cleared", inForce()[0], int64(700))
}

func TestAChangeWithABadValueStoresNothing(t *testing.T) {
	r := newRig(t)
	err := r.start().ChangeSettings(t.Context(), "acme", "", func(s *policy.Settings) { s.Paused, s.DailyTokens = new(true), new(int64(-1)) })
	if err == nil || !strings.Contains(err.Error(), "daily_tokens is negative") {
		t.Errorf("got %v", err)
	}
	r.same("the rows of settings", r.number(`SELECT count(*) FROM settings`), 0)
}

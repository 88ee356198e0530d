package consumer_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
)

// fleet starts workers that share nothing but the servers.
func (r *rig) fleet(n int) {
	for range n {
		r.config.Store, r.config.JetStream = r.open(r.dbURL), r.connect(r.natsURL)
		r.start()
	}
}

func TestRacingWorkersNeverPassTheBudgetAndUseMostOfIt(t *testing.T) {
	const budget = 60_000
	r := newRig(t)
	r.config.Limits.DailyTokens = budget
	r.sim.Set(sim.Config{Latency: 10 * time.Millisecond})
	r.fleet(3)
	r.flood(600, 100)
	r.stored()
	s := r.until("the budget is spent", func(s view.Status) bool { return s.Model.State == "over_budget" && s.Operations.Running == 0 })
	used := r.sim.Stats().Tokens
	t.Logf("used %d of %d tokens", used, budget)
	if used > budget || used < budget*9/10 || s.Model.TokensToday != used {
		t.Errorf("the provider billed %d of %d, and the ledger says %d", used, budget, s.Model.TokensToday)
	}
	if s.Events.GaveUp != 0 || s.Events.Pending+s.Facts.Unconsolidated == 0 {
		t.Errorf("the rest is not held: %+v", s.Counts)
	}

	r.config.Limits.DailyTokens = 100 * budget
	r.start()
	r.remembered(600)
}

func TestBankOverItsBudgetDelaysNoOther(t *testing.T) {
	const budget = 5000
	r := newRig(t)
	r.config.Rules.Policy.BackoffCap, r.config.Limits.BankDailyTokens = time.Hour, budget
	r.fleet(2)
	r.retainTogether("noisy", numbered("Locker", 400)...)
	r.until("the noisy bank is held", func(s view.Status) bool {
		return s.Operations.Waiting > 0 && s.Operations.Running+s.Operations.Queued == 0
	})
	r.retain("quiet", "I live in Porto.")
	r.until("the quiet bank is served", func(view.Status) bool { return r.status("quiet").Observations == 1 })
	if noisy := r.status("noisy").Model; noisy.State != "over_budget" || noisy.TokensToday > budget || r.status("").Model.State != "ok" {
		t.Errorf("got %+v", noisy)
	}

	r.config.Limits.BankDailyTokens = 0
	r.start()
	r.remembered(401)
}

func TestMaxInFlightHoldsAcrossWorkers(t *testing.T) {
	r := newRig(t)
	r.config.Limits.MaxInFlight = 3
	r.sim.Set(sim.Config{Latency: 30 * time.Millisecond})
	r.fleet(3)
	r.flood(40, 40)
	r.retainTogether("backfill", numbered("Drawer", 200)...)
	r.remembered(240)
	if peak := r.sim.Stats().Peak; peak < 2 || peak > 3 {
		t.Errorf("%d calls at once, with a limit of 3", peak)
	}
}

func TestLedgerCountsFailedCallsAndMoney(t *testing.T) {
	r := newRig(t)
	r.config.Rules.InputPrice, r.config.Rules.OutputPrice = 2, 10
	r.sim.Set(sim.Config{Fault: sim.Junk, Count: 1})
	r.start()
	r.retain("ana", "I live in Porto.")
	r.settle()
	var cost float64
	for _, call := range r.sim.Calls() {
		cost += float64(2*call.Usage.Input+10*call.Usage.Output) / 1e6
	}
	for _, bank := range []string{"", "ana"} {
		s := r.status(bank)
		if s.Model.CallsToday != 3 || len(s.Usage) != 3 || s.Model.TokensToday != r.sim.Stats().Tokens || math.Abs(s.Model.CostToday-cost) > 1e-9 {
			t.Errorf("bank %q: got %+v, want 3 calls that cost %f", bank, s.Usage, cost)
		}
	}
}

func TestChunkLargerThanADaysBudgetIsCutAndNotHeldForGood(t *testing.T) {
	r := newRig(t)
	long := strings.Join(numbered("Drawer", 140), " ")
	most, _ := r.config.Model.Size(memory.Prompt{Task: memory.Extract, Chunks: []memory.Chunk{{Text: long}}})
	r.config.Limits.BankDailyTokens = most.Total() - 1
	r.start()
	r.retain("ana", long)
	r.until("some of it is extracted", func(s view.Status) bool { return s.Facts.Total > 0 })
}

package consumer_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/policy"
)

func (r *rig) rebuilt() {
	r.t.Helper()
	testenv.Eventually(r.t, "the rebuild has ended", func() bool { return r.number(`SELECT count(*) FROM rebuilds`) == 0 })
	r.settle()
}

// loud is a model that, once it is switched on, writes its facts in capitals and refuses a ferret.
func loud(on *atomic.Bool) func(memory.Prompt, *memory.Answer) error {
	return func(p memory.Prompt, a *memory.Answer) error {
		if !on.Load() {
			return nil
		}
		if strings.Contains(fmt.Sprint(p.Chunks), "ferret") {
			return &policy.Failure{Class: policy.Refused}
		}
		for i := range a.Facts {
			a.Facts[i].Text = strings.ToUpper(a.Facts[i].Text)
		}
		return nil
	}
}

func TestARebuildReplacesWhatWasDerivedAndKeepsCorrectionsAndDeletions(t *testing.T) {
	r := newAuditedRig(t)
	var changed atomic.Bool
	p := r.usePuppet(loud(&changed))
	w := r.start()
	r.check(w.DefineMentalModel(t.Context(), "ana", "drink", "What tea do I like?"))
	r.learn("ana", chat("I like tea.", "I live in Rome.", "I own a quokka. I own a bike.", "I keep a ferret."))
	r.check(w.CorrectFact(t.Context(), "ana", r.factID("ana", "I live in Rome."), "I live in Porto."))
	deleting["fact"](r, w, "ana", "I own a quokka.")
	r.settle()

	changed.Store(true)
	r.duringCall(p, memory.Extract, func() { r.same("started", must(w.Rebuild(t.Context(), "ana"))(t).Started, true) }, func() {
		r.same("started again", must(w.Rebuild(t.Context(), "ana"))(t).Started, false)
		r.same("what answers meanwhile", strings.Contains(r.recalls("ana", "tea"), "observation I like tea."), true)
		r.audit()
	})
	r.rebuilt()
	want := []string{"I LIKE TEA.", "I live in Porto.", "I own a bike.", "I keep a ferret."}
	r.hasFacts("ana", want...)
	r.believes("ana", want...)
	r.leavesNoTrace("quokka")
	r.same("the answer is new", strings.Contains(r.mentalModel("ana", "drink").Answer, "I LIKE TEA."), true)
	r.same("the outcomes", len(r.announced("ana", "rebuild.completed")), 1)
}

func TestAFactDeletedDuringARebuildTakesItsTwin(t *testing.T) {
	r := newAuditedRig(t)
	p := r.usePuppet(nil)
	w := r.start()
	for _, pick := range []string{"min", "max"} {
		r.learn(pick, saying("I own a quokka. I own a bike."))
		r.duringCall(p, memory.Consolidate, func() { must(w.Rebuild(t.Context(), pick))(t) }, func() {
			must(w.DeleteFact(t.Context(), pick, int64(r.number(`SELECT `+pick+`(id) FROM facts WHERE text = 'I own a quokka.'`))))(t)
		})
		r.rebuilt()
		r.leavesNoTrace("quokka")
		r.hasFacts(pick, "I own a bike.")
		r.believes(pick, "I own a bike.")
	}
}

func TestARebuildCostsWhatWasEstimatedAndWaitsForItsBudget(t *testing.T) {
	r := newAuditedRig(t)
	r.config.Rules.InputPrice, r.config.Rules.OutputPrice = 1e6, 2e6
	w := r.start()
	r.learn("ana", chat(series("I own kite %d.", 240)...))
	estimate, before := must(w.EstimateRebuild(t.Context(), "ana"))(t), len(r.sim.Calls())
	r.same("the estimate", []any{estimate.Events, estimate.Calls, estimate.Running}, []any{int64(240), int64(12), false})
	r.same("its cost", estimate.Cost, float64(estimate.InputTokens+2*estimate.OutputTokens))

	writer := r.store.Writer(r.config.Rules)
	must(writer.SetLimits(t.Context(), policy.Limits{BankDailyTokens: 1}))(t)
	must(w.Rebuild(t.Context(), "ana"))(t)
	testenv.Eventually(t, "the budget holds it", func() bool { return r.number(`SELECT count(*) FROM operations WHERE cause = 'over_budget'`) > 0 })
	r.same("the calls over budget", len(r.sim.Calls()), before)

	const spent = `SELECT sum(input + output)::bigint FROM usage WHERE bank = 'ana'`
	tokens := r.number(spent)
	for _, request := range must(writer.SetLimits(t.Context(), policy.Limits{}))(t) {
		r.request(request.Kind, request.Bank)
	}
	r.rebuilt()
	r.believes("ana", series("I own kite %d.", 240)...)
	if tokens, most := r.number(spent)-tokens, int(estimate.InputTokens+estimate.OutputTokens); tokens == 0 || tokens > most {
		t.Errorf("it used %d tokens, and the estimate was %d", tokens, most)
	}
	r.same("the facts consolidated", len(r.column(`SELECT text FROM facts`)), 240)
}

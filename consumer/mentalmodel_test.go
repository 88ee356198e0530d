package consumer_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

func (r *rig) mentalModel(bank, name string) view.MentalModel {
	r.t.Helper()
	return must(r.read().GetMentalModel(r.t.Context(), bank, name))(r.t)
}

func TestAMentalModelIsRefreshedOnlyWhenItsEvidenceChanges(t *testing.T) {
	r := newAuditedRig(t)
	w := r.start()
	answers := func(answer string, calls int) {
		t.Helper()
		r.settle()
		m := r.mentalModel("ana", "home")
		r.same("the state, answer and calls", []any{m.State, m.Answer, len(r.calls(memory.Refresh, ""))}, []any{"fresh", answer, calls})
	}
	r.check(w.DefineMentalModel(t.Context(), "ana", "home", "Where do I live?"))
	answers("", 0)
	r.learn("ana", saidIn(1, "I live in Paris."))
	answers("- I live in Paris.", 1)

	r.learn("ana", saidIn(2, "I live in Paris."))
	r.learn("bob", saidIn(2, "I live in Oslo."))
	r.check(w.DefineMentalModel(t.Context(), "ana", "home", "Where do I live?"))
	answers("- I live in Paris.", 1)

	r.learn("ana", saidIn(3, "I live in Rome."))
	answers("- I live in Rome.", 2)
	r.same("the evidence", r.mentalModel("ana", "home").Observations, []int64{r.observation("ana", "I live in Rome.").ID})
	r.check(w.DefineMentalModel(t.Context(), "ana", "home", "Where is home?"))
	answers("- I live in Rome.", 3)
}

func TestConsolidationsDuringARefreshAreCollapsedIntoOneMore(t *testing.T) {
	r := newAuditedRig(t)
	p := r.usePuppet(nil)
	w := r.start()
	r.learn("ana", saidIn(1, "I live in Paris."))
	r.duringCall(p, memory.Refresh, func() { r.check(w.DefineMentalModel(t.Context(), "ana", "home", "Where do I live?")) }, func() {
		for i, city := range []string{"Rome", "Oslo", "Lima"} {
			r.send("ana", saidIn(time.Month(i+2), "I live in "+city+"."))
			r.until("it is consolidated", func(s view.Status) bool { return s.Facts == view.FactCounts{Total: int64(i + 2)} })
			r.same("the answer to another request", r.answerTo(r.request(policy.Refresh, "ana")).verb, "+ACK")
		}
	})
	r.quiet()
	r.same("the answer", r.mentalModel("ana", "home").Answer, "- I live in Lima.")
	r.same("the calls", len(p.asked(memory.Refresh)), 2)
}

func TestAFailingRefreshIsRetriedThreeTimesAMinuteApart(t *testing.T) {
	r := newAuditedRig(t)
	r.config.Rules.Policy.TaskRetryDelay = policy.Default().TaskRetryDelay
	w := r.start()
	r.check(w.DefineMentalModel(t.Context(), "ana", "home", "Where do I live?"))
	r.learn("ana", saidIn(1, "I live in Paris."))
	r.sim.Set(sim.Config{Poisons: []sim.Poison{{Marker: "Where"}}})
	r.send("ana", saidIn(2, "I live in Rome."))
	for retry := 1; retry <= 3; retry++ {
		if delay := r.await(retry, "refresh", "-NAK")[retry-1].delay; delay.Round(10*time.Second) != time.Minute {
			t.Fatalf("retry %d waits %v", retry, delay)
		}
		must(w.Wake(t.Context(), "ana"))(t)
	}
	r.settle()
	m := r.mentalModel("ana", "home")
	r.same("the mental model", []string{m.State, m.Cause, m.Answer}, []string{"failed", "bad_output", "- I live in Paris."})
	r.same("the calls", len(r.calls(memory.Refresh, "")), 1+4)
	failed := r.announced("ana", "mental_model.failed")
	r.same("the outcomes", fmt.Sprintf("%d %v", len(failed), failed[0]["name"]), "1 home")

	r.sim.Set(sim.Config{})
	r.learn("ana", saidIn(3, "I live in Oslo."))
	r.same("the answer after new evidence", r.mentalModel("ana", "home").Answer, "- I live in Oslo.")
}

func TestAnAnswerToAQuestionThatWasChangedOrDeletedIsDropped(t *testing.T) {
	r := newAuditedRig(t)
	p := r.usePuppet(func(p memory.Prompt, a *memory.Answer) error {
		a.Text = "As to " + p.Question
		return nil
	})
	w := r.start()
	define := func(question string) func() {
		return func() { r.check(w.DefineMentalModel(t.Context(), "ana", "me", question)) }
	}
	r.learn("ana", saying("I like tea."))
	r.duringCall(p, memory.Refresh, define("Who?"), define("Why?"))
	r.settle()
	r.same("the answer", r.mentalModel("ana", "me").Answer, "As to Why?")

	r.duringCall(p, memory.Refresh, define("How?"), func() { r.check(w.DeleteMentalModel(t.Context(), "ana", "me")) })
	r.settle()
	if _, err := r.read().GetMentalModel(t.Context(), "ana", "me"); !errors.Is(err, persistence.ErrNotFound) {
		t.Errorf("the deleted mental model gives %v", err)
	}
	r.same("the refreshes announced", len(r.announced("ana", "mental_model.refreshed")), 1)
}

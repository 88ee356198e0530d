package consumer_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/builtin"
)

// startKnowing starts a worker whose bank ana knows two things, and has no work left.
func (r *rig) startKnowing() *running {
	w := r.start()
	r.retainTogether("ana", "I play the cello.", "I like tea.")
	r.quiet()
	return w
}

// reflect returns the answer to a question, and the cause if there is none.
func (r *rig) reflect(w *running) (memory.Reflection, string) {
	r.t.Helper()
	answer, err := w.Reflect(r.t.Context(), "ana", memory.Question{Text: "Who plays the cello?"})
	if why, ok := errors.AsType[*consumer.ReflectError](err); ok {
		return answer, why.Cause
	}
	r.check(err)
	return answer, ""
}

func TestAQuestionCostsOneCountedCallAndCitesOnlyWhatWasShown(t *testing.T) {
	r := newRig(t)
	w := r.startKnowing()
	before := r.sim.Stats().Tokens
	answer, _ := r.reflect(w)
	if !strings.Contains(answer.Text, "cello") || len(answer.Items) != 1 || !strings.Contains(answer.Items[0].Text, "cello") {
		t.Errorf("got %+v", answer)
	}
	r.same("the tokens", int64(r.number(`SELECT input + output FROM usage WHERE bank = 'ana' AND kind = 'reflect'`)), r.sim.Stats().Tokens-before)

	r.sim.Set(sim.Config{Fault: sim.InventedIDs})
	_, cause := r.reflect(w)
	r.same("the cause", cause, "model_failed")
	r.same("the calls", len(r.calls(memory.Reflect, "")), 2)
	r.same("the reservations", r.number(`SELECT count(*) FROM calls`), 0)
}

func TestQuestionsAloneOpenTheBreakerAndCloseItAgain(t *testing.T) {
	r := newRig(t)
	r.config.Rules.Policy.BreakerFailures = 1
	w := r.startKnowing()
	r.sim.Set(sim.Config{Fault: sim.Unavailable})
	_, cause := r.reflect(w)
	r.same("the first cause", cause, "model_failed")
	r.until("the breaker is open", func(s view.Status) bool { return s.Model.State == "unavailable" })
	_, cause = r.reflect(w)
	r.same("the second cause", cause, "model_unavailable")
	r.same("the calls", len(r.calls(memory.Reflect, "")), 1)

	r.sim.Set(sim.Config{})
	r.until("a probe has passed", func(s view.Status) bool { return s.Model.State == "ok" })
	_, cause = r.reflect(w)
	r.same("the last cause", cause, "")
}

func TestTheFallbackAnswersQuestionsWhileTheModelIsDown(t *testing.T) {
	r := newRig(t)
	var spare *sim.Server
	spare, r.config.Fallback = r.otherProvider("spare")
	w := r.startKnowing()
	r.sim.Set(sim.Config{Fault: sim.NoCredit})
	testenv.Eventually(t, "an answer", func() bool {
		answer, _ := r.reflect(w)
		return strings.Contains(answer.Text, "cello")
	})
	r.same("the calls to each", []int{len(r.calls(memory.Reflect, "")), spare.Stats().Calls}, []int{1, 1})
}

func TestQuestionsWaitTheirTurnUnderALimitOnCallsInFlight(t *testing.T) {
	r := newRig(t)
	r.config.Limits.MaxInFlight = 1
	w := r.startKnowing()
	r.sim.Set(sim.Config{Latency: 100 * time.Millisecond})
	var askers errgroup.Group
	for range 3 {
		askers.Go(func() error {
			_, err := w.Reflect(t.Context(), "ana", memory.Question{Text: "Who plays the cello?"})
			return err
		})
	}
	r.check(askers.Wait())
	r.same("the most calls at once", r.sim.Stats().Peak, 1)
}

// An uncitingModel knows only the first release's prompts, and has room for one observation.
type uncitingModel struct{ builtin.Model }

func (uncitingModel) Size(p memory.Prompt) (memory.Usage, bool) {
	return memory.Usage{}, p.Task != memory.Refresh || len(p.Observations) <= 1
}

func (m uncitingModel) Ask(ctx context.Context, p memory.Prompt) (memory.Answer, error) {
	if p.Task == memory.Refresh {
		return memory.Answer{Text: p.Observations[0].Text}, nil
	}
	return m.Model.Ask(ctx, p)
}

func TestAModelThatCitesNothingIsTakenToCiteAllThatFitItsContext(t *testing.T) {
	r := newRig(t)
	r.config.Model = uncitingModel{}
	if answer, _ := r.reflect(r.startKnowing()); !strings.Contains(answer.Text, "cello") || len(answer.Items) != 1 {
		t.Errorf("got %+v", answer)
	}
}

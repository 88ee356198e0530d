package consumer

import (
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

// screen finds out whether one of the observations in a round's call made it fail, as one
// that a content filter refuses would in every call of its bank. It shows them beside a
// harmless fact, in ever smaller groups.
func (w *Worker) screen(t *turn) (err error) {
	if len(t.Calls) != 1 || !t.called {
		return nil
	}
	failed := t.Calls[0]
	if failed.Failure.OfAccount || !w.policy.Screens(failed.Tasks[0].Task, failed.Failure.Class) {
		return nil
	}
	suspects, said := failed.Prompt.Observations, time.Date(2020, 1, 1, 12, 0, 0, 0, time.UTC)
	harmless := []memory.Fact{{ID: 1, Text: "The kettle is blue.", Time: said, StatedAt: said}}
	unclear := false // a test was not made, or failed in another way
	i, found := policy.FindCulprit(len(suspects), func(from, to int) bool {
		if unclear {
			return false
		}
		test := &persistence.Call{Prompt: memory.Prompt{Task: memory.Consolidate, Facts: harmless, Observations: suspects[from:to]}}
		if from == to { // a weak model may fail beside any observation at all
			test.Prompt.Observations = []memory.Observation{{ID: 2, Text: "The door is green.", Time: said, StatedAt: said}}
		}
		test.Most, _ = w.size(t, test.Prompt)
		err = w.ask(t, func(int) ([]*persistence.Call, error) { return []*persistence.Call{test}, nil })
		unclear = test.Failure.Class != policy.OK && test.Failure.Class != failed.Failure.Class
		return test.Failure.Class == failed.Failure.Class
	})
	if found {
		failed.Culprit = suspects[i].ID
		w.log.Warn().Str("bank", t.Bank).Int64("observation", failed.Culprit).Str("cause", string(failed.Failure.Class)).
			Msg("an observation makes calls fail; it is withheld from prompts, and can still be recalled")
	}
	return err
}

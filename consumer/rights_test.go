package consumer_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
)

func (r *rig) factID(bank, text string) int64 {
	r.t.Helper()
	return int64(r.number(`SELECT max(id) FROM facts WHERE bank = $1 AND text = $2`, bank, text))
}

// eventWith is the id of the first event that holds a text.
func (r *rig) eventWith(bank, text string) string {
	r.t.Helper()
	return r.column(`SELECT key FROM events e JOIN chunks c ON event = e.id WHERE bank = $1 AND strpos(text, $2) > 0 ORDER BY e.id`, bank, text)[0]
}

// recalls is all that a search of every type finds.
func (r *rig) recalls(bank, query string) string {
	r.t.Helper()
	return fmt.Sprint(must(r.store.Recall(r.t.Context(), bank, memory.Query{Text: query, Types: memory.AllTypes()}, nil))(r.t))
}

// deleting are the ways to delete a statement that is a whole event, a fact and an observation.
var deleting = map[string]func(r *rig, w *running, bank, text string){
	"event": func(r *rig, w *running, bank, text string) {
		must(w.DeleteEvent(r.t.Context(), bank, r.eventWith(bank, text)))(r.t)
	},
	"fact": func(r *rig, w *running, bank, text string) {
		must(w.DeleteFact(r.t.Context(), bank, r.factID(bank, text)))(r.t)
	},
	"observation": func(r *rig, w *running, bank, text string) {
		must(w.DeleteObservation(r.t.Context(), bank, r.observation(bank, text).ID))(r.t)
	},
}

func TestWhatIsDeletedLeavesNoTextAndStaysDeletedWhenItIsResent(t *testing.T) {
	const secret, tea, bike = "I like a quokka.", "I like tea.", "I own a bike."
	withIDs := func(prefix string, turns ...string) (list []fields) {
		for i, turn := range turns {
			list = append(list, fields{"id": fmt.Sprint(prefix, i), "content": turn})
		}
		return list
	}
	same := func(f fields) [2]fields { return [2]fields{f, f} }
	histories := map[string][2]fields{
		"turns":                     same(chat(tea, secret, bike)),
		"turns in a document":       same(appending("d", chat(tea, secret, bike))),
		"turns with ids":            same(appending("d", fields{"messages": withIDs("m", tea, secret, bike)})),
		"items":                     same(fields{"items": []fields{saying(tea), saying(secret), saying(bike)}}),
		"dated items":               same(fields{"timestamp": "2026-01-01", "items": []fields{saying(tea), saying(secret), saying(bike)}}),
		"a replace":                 {replacing("d", chat(tea, secret)), replacing("d", chat(tea, secret, bike))},
		"a replace of items":        {replacing("d", fields{"items": []fields{saying(tea), saying(secret)}}), replacing("d", fields{"items": []fields{saying(tea), saying(secret), saying(bike)}})},
		"a replace with new ids":    {replacing("d", fields{"messages": withIDs("m", tea, secret)}), replacing("d", fields{"tags": "new", "messages": withIDs("n", tea, secret, bike)})},
		"an append, then a replace": {appending("d", fields{"messages": withIDs("m", tea, secret)}), replacing("d", chat(tea, secret, bike))},
	}
	for name, remove := range deleting {
		t.Run(name, func(t *testing.T) {
			r := newAuditedRig(t)
			r.usePuppet(nil)
			w := r.start()
			for bank, history := range histories {
				r.check(w.DefineMentalModel(t.Context(), bank, "me", "What do I like?"))
				r.send(bank, history[0])
			}
			r.settle()
			r.sameSet("the tables that hold it", r.tablesWith("quokka"), []string{"chunks", "facts", "observations", "mental_models"})
			for bank := range histories {
				remove(r, w, bank, secret)
			}
			r.leavesNoTrace("quokka")
			r.audit()
			for bank, history := range histories {
				r.send(bank, history[1])
			}
			r.settle()
			r.leavesNoTrace("quokka")
			for bank := range histories {
				r.hasFacts(bank, tea, bike)
				r.believes(bank, tea, bike)
			}
			r.same("the outcomes", len(r.announced("turns", name+".deleted")), 1)
		})
	}
}

func TestTheWordsOfADeletedTurnCanBeSaidAgain(t *testing.T) {
	r := newAuditedRig(t)
	w := r.start()
	const tea, bike = "I like tea.", "I own a bike."
	r.learn("ana", replacing("d", chat(tea, bike)))
	deleting["event"](r, w, "ana", tea)
	r.learn("ana", replacing("d", chat(tea, bike, tea)))
	r.hasFacts("ana", bike, tea)

	r.learn("bob", saidIn(time.January, tea))
	deleting["event"](r, w, "bob", tea)
	r.learn("bob", saidIn(time.March, tea))
	r.hasFacts("bob", tea)
}

func TestResendingADeletedVersionLeavesTheLaterOne(t *testing.T) {
	r := newAuditedRig(t)
	w := r.start()
	first := replacing("d", fields{"id": "v1", "content": "I like a quokka."})
	r.learn("ana", first, replacing("d", fields{"id": "v2", "content": "I like tea."}))
	must(w.DeleteEvent(t.Context(), "ana", "v1"))(t)
	r.learn("ana", first)
	r.hasFacts("ana", "I like tea.")
}

func TestDeletingAnEventTakesItsDuplicatesAndRejections(t *testing.T) {
	r := newAuditedRig(t)
	w := r.start()
	for _, id := range []string{"x", "y"} {
		said := func(id string) fields {
			return fields{"id": id, "content": "I like a quokka.", "context": "quokka", "metadata": fields{"a": "quokka"}}
		}
		r.learn(id, said("x"), said("y"), fields{"id": "x", "content": "A quokka in conflict."}, fields{"id": "z", "content": "quokka", "timestamp": "soon"})
		r.same("what is deleted", must(w.DeleteEvent(t.Context(), id, id))(t), persistence.Forgotten{Events: 2, Facts: 1, Observations: 1})
		must(w.DeleteEvent(t.Context(), id, "z"))(t)
		r.learn(id, said("x"), said("y"))
		r.leavesNoTrace("quokka")
	}
}

func TestOnlyABanksOwnItemsCanBeChanged(t *testing.T) {
	r := newAuditedRig(t)
	w := r.start()
	r.learn("ana", fields{"id": "x", "content": "I like tea."})
	fact := r.factID("ana", "I like tea.")
	_, event := w.DeleteEvent(t.Context(), "bob", "x")
	_, deleted := w.DeleteFact(t.Context(), "bob", fact)
	_, observation := w.DeleteObservation(t.Context(), "bob", r.observation("ana", "I like tea.").ID)
	for i, err := range []error{event, deleted, observation, w.CorrectFact(t.Context(), "bob", fact, "I like jam.")} {
		if !errors.Is(err, persistence.ErrNotFound) {
			t.Errorf("change %d: %v", i, err)
		}
	}
	r.believes("ana", "I like tea.")
}

// borrowing makes the fact of a short reply out of the turn before it.
func borrowing(p memory.Prompt, a *memory.Answer) error {
	if len(p.Chunks) == 1 && p.Chunks[0].Text == "Me too." {
		text := "I agree."
		if n := len(p.Background); n > 0 {
			text = "Also: " + p.Background[n-1].Text
		}
		a.Facts = []memory.Fact{{Text: text, Sources: []int64{p.Chunks[0].ID}}}
	}
	return nil
}

func TestAFactThatBorrowedFromADeletedTurnIsExtractedAgain(t *testing.T) {
	r := newAuditedRig(t)
	p := r.usePuppet(borrowing)
	w := r.start()
	for name, remove := range deleting {
		r.learn(name, saying("I like a quokka."), saying("Me too."), saying("I like tea."))
		r.hasFacts(name, "I like a quokka.", "Also: I like a quokka.", "I like tea.")
		tea := r.factID(name, "I like tea.")
		remove(r, w, name, "I like a quokka.")
		r.leavesNoTrace("quokka")
		r.settle()
		r.hasFacts(name, "I agree.", "I like tea.")
		r.same("the fact that borrowed nothing", r.factID(name, "I like tea."), tea)

		bank := name + " in flight"
		r.learn(bank, saying("I like a quokka."))
		r.duringCall(p, memory.Extract, func() { r.send(bank, saying("Me too.")) }, func() { remove(r, w, bank, "I like a quokka.") })
		r.settle()
		r.leavesNoTrace("quokka")
		r.hasFacts(bank, "I agree.")
	}
}

func TestDeletingAFactKeepsTheOthersOfItsText(t *testing.T) {
	r := newAuditedRig(t)
	w := r.start()
	// The image makes the event keep its content as it was sent, beside its chunk.
	said := func(more ...string) fields {
		return replacing("d", chat(append([]string{"I like a quokka. I own a bike. data:image/png;base64," + strings.Repeat("QUJD", 200)}, more...)...))
	}
	r.learn("ana", said())
	deleting["fact"](r, w, "ana", "I like a quokka.")
	r.learn("ana", said("I like tea."))
	r.leavesNoTrace("quokka")
	r.same("the other fact is recalled", strings.Contains(r.recalls("ana", "bike"), "I own a bike."), true)
}

func TestDeletingAnObservationBringsBackWhatItSuperseded(t *testing.T) {
	r := newAuditedRig(t)
	r.consolidateBy(map[string]func(memory.Prompt) memory.Change{"I take milk.": changing(memory.Update, "I like tea with milk.", "I like tea.")})
	w := r.start()
	r.learn("ana", saidIn(time.January, "I live in Paris."), saidIn(time.March, "I live in Quokka."))
	deleting["observation"](r, w, "ana", "I live in Quokka.")
	r.settle()
	r.believes("ana", "I live in Paris.")

	r.learn("bob", saying("I like tea."), saying("I take milk."))
	if _, err := w.DeleteObservation(t.Context(), "bob", r.observation("bob", "I like tea with milk.").History[0].ID); !errors.Is(err, persistence.ErrOnlyWording) {
		t.Errorf("deleting an earlier wording: %v", err)
	}
}

func TestACorrectionReplacesTheWrongStatementEverywhereButInItsEvent(t *testing.T) {
	r := newAuditedRig(t)
	p := r.usePuppet(nil)
	w := r.start()
	const wrong, right = "I live in Quokka.", "I live in Porto."
	said := func(more ...string) fields { return replacing("d", chat(append([]string{wrong}, more...)...)) }
	for _, task := range []memory.Purpose{"", memory.Consolidate, memory.Refresh} {
		bank := "during " + string(task)
		r.check(w.DefineMentalModel(t.Context(), bank, "home", "Where do I live?"))
		r.settle()
		var id int64
		var event string
		correct := func() {
			id, event = r.factID(bank, wrong), r.eventWith(bank, wrong)
			r.check(w.CorrectFact(t.Context(), bank, id, right))
		}
		if task == "" {
			r.learn(bank, said())
			correct()
		} else {
			r.duringCall(p, task, func() { r.send(bank, said()) }, correct)
		}
		r.settle()
		r.believes(bank, right)
		r.same("the answer", r.mentalModel(bank, "home").Answer, "- "+right)

		r.learn(bank, said("I like tea."))
		r.hasFacts(bank, right, "I like tea.")
		r.same("the fact's id", r.factID(bank, right), id)
		r.same("the event", r.event(bank, event).Content, wrong)
		r.sameSet("the tables that hold it", r.tablesWith("quokka"), []string{"events"})
		if slices.ContainsFunc(p.asked(memory.Extract), func(p memory.Prompt) bool { return strings.Contains(fmt.Sprint(p.Background), "Quokka") }) {
			t.Error("the wrong statement was shown as background")
		}

		must(w.DeleteFact(t.Context(), bank, id))(t)
		r.learn(bank, said("I like jam."))
		r.leavesNoTrace("quokka", "porto")
	}
}

// useEveryDataRight causes each of their outcomes in an empty bank, about a place that no outcome may name.
func (r *rig) useEveryDataRight(w *running, bank string) {
	r.t.Helper()
	ctx := r.t.Context()
	r.learn(bank, chat("I like Zamora's event.", "I own Zamora's fact.", "I keep Zamora's observation."), saidAgo(time.Hour, "I live in Zamora."))
	file := r.export(w.Worker, bank)
	r.forget(w, bank, "")
	must(importing(ctx, w.Worker, bank, file))(r.t)
	must(w.Rebuild(ctx, bank))(r.t)
	r.rebuilt()
	for name, text := range map[string]string{"event": "I like Zamora's event.", "fact": "I own Zamora's fact.", "observation": "I keep Zamora's observation."} {
		deleting[name](r, w, bank, text)
	}
	r.check(w.CorrectFact(ctx, bank, r.factID(bank, "I live in Zamora."), "I live near Zamora."))
	r.keepFor("bank", bank, time.Minute)
	r.expired()
	r.announced(bank, "event.expired")
}

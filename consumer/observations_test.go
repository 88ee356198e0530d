package consumer_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
)

var everyOrder = [][]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}}

func firstOf(month time.Month) time.Time { return time.Date(2026, month, 1, 0, 0, 0, 0, time.UTC) }

func saidIn(month time.Month, content string) fields {
	return fields{"content": content, "timestamp": firstOf(month)}
}

func historyOf(o view.Observation) (texts []string) {
	for _, predecessor := range o.History {
		texts = append(texts, predecessor.Text)
	}
	return texts
}

func TestTheLatestStatementIsCurrentInEveryOrderAndBatching(t *testing.T) {
	r := newAuditedRig(t)
	r.start()
	const paris, rome = "I live in Paris.", "I live in Rome."
	events := []fields{saidIn(time.January, paris), saidIn(time.March, rome), saidIn(time.June, paris)}
	rounds := map[string][]int{} // which round each event is sent in
	for _, order := range everyOrder {
		for _, batching := range [][]int{{0, 0, 0}, {0, 0, 1}, {0, 1, 1}, {0, 1, 2}} {
			rounds[fmt.Sprint(order, batching)] = slices.Concat(order, batching)
		}
	}
	for round := range 3 {
		for bank, plan := range rounds {
			var items []fields
			for i, event := range plan[:3] {
				if plan[3+i] == round {
					items = append(items, events[event])
				}
			}
			if items != nil {
				r.send(bank, fields{"items": items})
			}
		}
		r.settle()
	}
	for bank := range rounds {
		r.hasFacts(bank, paris, rome, paris)
		r.believes(bank, paris)
		o := r.observation(bank, paris)
		if !o.StatedAt.Equal(firstOf(time.June)) || !slices.Contains(historyOf(o), rome) {
			t.Errorf("%s: stated at %v, with the history %q", bank, o.StatedAt, historyOf(o))
		}
	}
	for _, call := range r.calls(memory.Consolidate, rome) {
		i := slices.IndexFunc(call.Prompt.Facts, func(f memory.Fact) bool { return f.Text == rome })
		r.same("the date that consolidation got", call.Prompt.Facts[i].StatedAt, firstOf(time.March))
	}
}

func TestARepeatedStatementIsOneObservationInABankOfAnySize(t *testing.T) {
	r := newAuditedRig(t)
	p := r.usePuppet(nil)
	r.start()
	const statement = "The shelf holds a box."
	for month := time.January; month <= time.May; month++ {
		r.send("small", saidIn(month, statement))
		r.learn("large", saidIn(month, statement), fields{"items": series("The shelf holds a box of "+month.String()+" %d.", 80)})
	}
	r.same("the observations", r.status("large").Observations, int64(401))
	for _, bank := range []string{"small", "large"} {
		o := r.observation(bank, statement)
		r.same("the sources in "+bank, o.SourceCount, 5)
		r.same("its date", o.StatedAt, firstOf(time.May))
		r.sameSet("its history", historyOf(o), nil)
	}
	for _, prompt := range p.asked(memory.Consolidate) {
		if len(prompt.Observations) > persistence.MaxRelated || len(prompt.Facts) > 40 {
			t.Fatalf("a prompt has %d observations and %d facts", len(prompt.Observations), len(prompt.Facts))
		}
	}
}

// changing is a script that folds the one fact of a prompt into the observations with the given texts.
func changing(action memory.Action, text string, targets ...string) func(memory.Prompt) memory.Change {
	return func(p memory.Prompt) memory.Change {
		c := memory.Change{Action: action, Text: text, Facts: []int64{p.Facts[0].ID}}
		for _, target := range targets {
			for _, o := range p.Observations {
				if o.Text == target {
					c.Observations = append(c.Observations, o.ID)
				}
			}
		}
		return c
	}
}

func (r *rig) consolidateBy(changes map[string]func(memory.Prompt) memory.Change) {
	r.usePuppet(func(p memory.Prompt, a *memory.Answer) error {
		if p.Task == memory.Consolidate && changes[p.Facts[0].Text] != nil {
			a.Changes = []memory.Change{changes[p.Facts[0].Text](p)}
		}
		return nil
	})
}

func TestEveryKindOfChangeKeepsItsEvidenceAndItsHistory(t *testing.T) {
	r := newAuditedRig(t)
	r.consolidateBy(map[string]func(memory.Prompt) memory.Change{
		"It is grey.":      changing(memory.Update, "I have a grey cat.", "I have a cat."),
		"Tom is the cat.":  changing(memory.Merge, "Tom, my grey cat, is old.", "I have a grey cat.", "Tom is old."),
		"I had no animal.": changing(memory.Archive, "", "Tom, my grey cat, is old."),
		"Tom has died.":    changing(memory.Supersede, "", "Tom, my grey cat, is old."),
	})
	r.start()
	is := func(text string, month time.Month, sources int, history ...string) view.Observation {
		t.Helper()
		o := r.observation("ana", text)
		r.same("when "+text+" was stated", o.StatedAt, firstOf(month))
		r.same("the sources of "+text, o.SourceCount, sources)
		r.sameSet("the history of "+text, historyOf(o), history)
		return o
	}
	tagged := func(tag string, event fields) fields {
		event["tags"] = []string{tag, "Tom"}
		return event
	}
	r.learn("ana", tagged("pets", saidIn(2, "I have a cat.")), tagged("age", saidIn(3, "Tom is old.")))
	created := is("I have a cat.", 2, 1)

	r.learn("ana", tagged("pets", saidIn(4, "It is grey.")))
	r.same("the id after an update", is("I have a grey cat.", 4, 2, "I have a cat.").ID, created.ID)

	r.learn("ana", tagged("pets", saidIn(5, "Tom is the cat.")))
	history := []string{"I have a cat.", "I have a grey cat.", "Tom is old."}
	r.sameSet("the tags after a merge", is("Tom, my grey cat, is old.", 5, 4, history...).Tags, []string{"Tom"})

	r.learn("ana", saidIn(1, "I had no animal."))
	history = append(history, "I had no animal.")
	is("Tom, my grey cat, is old.", 5, 4, history...)

	r.learn("ana", saidIn(6, "Tom has died."))
	is("Tom has died.", 6, 1, append(history, "Tom, my grey cat, is old.")...)
	r.believes("ana", "Tom has died.")
	r.same("the facts", r.status("ana").Facts, view.FactCounts{Total: 6})
}

func TestAnAnswerWithOneBadPartAppliesNothing(t *testing.T) {
	r := newAuditedRig(t)
	var mended atomic.Bool
	r.usePuppet(func(p memory.Prompt, a *memory.Answer) error {
		switch {
		case mended.Load():
		case p.Task == memory.Extract && p.Chunks[0].Text == "I talk a lot.":
			a.Facts = append(a.Facts, memory.Fact{Text: strings.Repeat("lot ", 125_000), Sources: a.Facts[0].Sources})
		case p.Task == memory.Consolidate && len(p.Observations) > 0:
			a.Changes = append(a.Changes, memory.Change{Action: memory.Update, Facts: []int64{p.Facts[0].ID}, Observations: []int64{-7}})
		}
		return nil
	})
	w := r.start()
	r.learn("ana", saidIn(1, "I live in Paris."), saidIn(2, "I live in Rome."), fields{"id": "long", "content": "I talk a lot."})
	r.hasFacts("ana", "I live in Paris.", "I live in Rome.")
	r.believes("ana", "I live in Paris.")
	r.same("the cause for the event", r.event("ana", "long").Cause, "bad_output")
	r.same("the facts", r.status("ana").Facts, view.FactCounts{Total: 2, SetAside: 1})
	r.sameSet("the causes", r.column(`SELECT cause FROM tasks`), []string{"bad_output", "bad_output"})
	r.audit()

	mended.Store(true)
	must(w.Replay(t.Context(), persistence.Replay{}))(t)
	r.settle()
	r.believes("ana", "I live in Rome.", "I talk a lot.")
}

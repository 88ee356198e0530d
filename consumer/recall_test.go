package consumer_test

import (
	"strings"
	"testing"

	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
)

// recalled returns the texts that a query of the bank ana gives.
func (r *rig) recalled(w *running, q memory.Query) (texts []string) {
	r.t.Helper()
	for _, result := range must(w.Recall(r.t.Context(), "ana", q))(r.t) {
		texts = append(texts, result.Text)
	}
	return texts
}

func anyType(text string, tags ...string) memory.Query {
	return memory.Query{Text: text, Types: memory.AllTypes(), Tags: tags}
}

func withTags(event fields, tags ...string) fields {
	event["tags"] = tags
	return event
}

func TestAnEventIsRecalledWhileTheModelIsDownAndExtractedOnceItIsBack(t *testing.T) {
	r := newAuditedRig(t)
	r.config.Rules.Policy.BreakerFailures = 1
	r.sim.Set(sim.Config{Fault: sim.Unavailable})
	w := r.start()
	r.retain("bob", "I row.")
	r.until("the breaker is open", func(s view.Status) bool { return s.Model.State == "unavailable" })

	r.retain("ana", "I keep bees.")
	r.stored()
	r.same("the events", r.recalled(w, anyType("bees")), []string{"I keep bees."})
	r.same("the facts and observations", r.recalled(w, memory.Query{Text: "bees"}), []string(nil))
	if block := must(w.Context(t.Context(), "ana", memory.ContextQuery{Text: "Hi!"}))(t); !strings.Contains(block.Text, "I keep bees.") {
		t.Errorf("the context is %q", block.Text)
	}

	r.sim.Set(sim.Config{})
	r.settle()
	r.believes("ana", "I keep bees.")
}

// joinings are the ways in which one observation takes in the text of another.
var joinings = map[string]memory.Action{"updated": memory.Update, "superseded": memory.Supersede}

const (
	clinic       = "I go to the clinic."
	clinicReason = "I go to the clinic for my depression."
)

func TestATagFilterShowsNoTextFromASourceWithoutTheTag(t *testing.T) {
	for name, action := range joinings {
		t.Run(name, func(t *testing.T) {
			r := newAuditedRig(t)
			const later = "The clinic has moved."
			r.consolidateBy(map[string]func(memory.Prompt) memory.Change{
				clinicReason: changing(action, clinicReason, clinic),
				later:        changing(action, "The clinic for my depression has moved.", clinicReason),
			})
			w := r.start()
			r.check(w.DefineMentalModel(t.Context(), "ana", "health", "Why the clinic?"))
			r.learn("ana", withTags(saidIn(1, clinic), "work", "ana"), withTags(saidIn(2, clinicReason), "private", "ana"), withTags(saidIn(3, later), "work", "ana"))
			check := func() {
				t.Helper()
				for _, q := range []memory.Query{{Text: "clinic", Tags: []string{"work"}}, anyType("clinic", "work"), anyType("", "work")} {
					r.sameSet("what work may see", r.recalled(w, q), []string{clinic, later})
				}
				if block := must(w.Context(t.Context(), "ana", memory.ContextQuery{Text: "clinic", Tags: []string{"work"}}))(t); strings.Contains(block.Text, "depression") {
					t.Errorf("the context for work is %q", block.Text)
				}
				joined := must(w.Recall(t.Context(), "ana", memory.Query{Text: "clinic", Types: []string{"observation"}, Tags: []string{"ana"}}))(t)
				r.same("the observation's tags", joined[0].Tags, []string{"ana"})
			}
			check()

			// An older worker pools the tags. They are safe before they are indexed, and after.
			r.check(w.stop())
			r.exec(`UPDATE observations SET tags = '["ana", "private", "work"]', terms = strip(terms) WHERE superseded_by IS NULL`)
			check()
			r.start()
			r.awaitIndexed()
			r.same("the stored tags", r.observation("ana", "The clinic for my depression has moved.").Tags, []string{"ana"})
		})
	}
}

func TestAFactHasOnlyTheTagsThatAllItsEventsShare(t *testing.T) {
	r := newAuditedRig(t)
	r.usePuppet(func(p memory.Prompt, a *memory.Answer) error {
		if p.Task == memory.Extract {
			a.Facts = []memory.Fact{{Text: clinicReason, Sources: []int64{p.Chunks[0].ID, p.Chunks[1].ID}}}
		}
		return nil
	})
	w := r.start()
	r.learn("ana", fields{"items": []fields{withTags(saying(clinic), "work", "ana"), withTags(saying("It is for my depression."), "ana")}})
	r.same("what work may see", r.recalled(w, anyType("clinic", "work")), []string{clinic})
	r.same("what ana may see", r.recalled(w, memory.Query{Text: "clinic", Tags: []string{"ana"}}), []string{clinicReason})
}

package consumer_test

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

// tablesWith lists the tables that hold a word in any column, as text or as bytes.
func (r *rig) tablesWith(word string) (found []string) {
	r.t.Helper()
	for _, table := range r.column(`SELECT quote_ident(tablename) FROM pg_tables WHERE schemaname = current_schema()`) {
		if r.number(`SELECT count(*) FROM `+table+` t WHERE strpos(lower(t::text), $1) > 0 OR strpos(t::text, $2) > 0`,
			word, hex.EncodeToString([]byte(word))) > 0 {
			found = append(found, table)
		}
	}
	return found
}

// leavesNoTrace takes words in lower case, cut to their stems so as to match search terms too.
func (r *rig) leavesNoTrace(words ...string) {
	r.t.Helper()
	for _, word := range words {
		r.sameSet("the tables that hold "+word, r.tablesWith(word), nil)
	}
}

// forgetting names the document to forget, which is none for the whole bank.
var forgetting = map[string]string{"a bank": "", "a document": "日記"}

func TestForgettingLeavesNoTextInAnyTable(t *testing.T) {
	for name, document := range forgetting {
		t.Run(name, func(t *testing.T) {
			r := newAuditedRig(t)
			r.usePuppet(func(p memory.Prompt, a *memory.Answer) error {
				switch {
				case len(p.Chunks) > 0 && strings.Contains(p.Chunks[0].Text, "refuse"), len(p.Facts) > 0 && strings.Contains(p.Facts[0].Text, "aside"):
					return &policy.Failure{Class: policy.Refused}
				case len(p.Facts) > 0 && strings.Contains(p.Facts[0].Text, "with"):
					a.Changes = []memory.Change{changing(memory.Update, "I like tea with quokka milk.", "I like tea.")(p)}
				}
				return nil
			})
			w := r.start()
			r.check(w.DefineMentalModel(t.Context(), "ana", "me", "What do I like?"))
			r.learn("bob", appending("日記", saying("I like jam.")))
			r.learn("ana", appending("other", saying("I like tea.")))
			r.learn("ana", replacing("日記", fields{"id": "quokka", "content": "I like figs."}))
			for _, event := range []fields{
				{"id": "x", "content": "I live in Quokka.", "name": "quokka", "context": "quokka", "tags": "quokka", "metadata": fields{"a": "quokka"}},
				{"id": "y", "content": "I live in Quokka.", "name": "quokka", "context": "quokka"},
				{"id": "x", "content": "A quokka in conflict."},
				{"content": "I live in Rome.", "name": "quokka"},
				{"content": "I take it with quokka milk.", "tags": "quokka"},
				saying("You refuse a quokka."), saying("Set the quokka aside."),
				{"content": "A quokka with no date.", "timestamp": "soon"},
			} {
				r.learn("ana", appending("日記", event))
			}
			r.retain("ana", `{"document_id": "日記", "content": "quokka`, `{"content": "quokka", "document_id":"\u65e5\u8a18",}`,
				`{'document_id': '日記', 'content': 'quokka'}`, `{"document_id": "other", "content": "日記"`)
			r.retain("ana", must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(`{"document_id": "日記", "content": "`))(t))
			r.send("ana", appending("batch", fields{"timestamp": "soon", "items": []fields{appending("日記", saying("A quokka."))}}))
			r.settle()
			r.sameSet("the tables that hold it", r.tablesWith("quokka"),
				[]string{"events", "chunks", "facts", "observations", "mental_models", "rejections"})

			r.forget(w, "ana", document)
			r.leavesNoTrace("quokka")
			r.audit()
			r.settle()
			r.leavesNoTrace("quokka")
			r.believes("bob", "I like jam.")
			if document == "" {
				r.same("the counts", r.status("ana").Counts, view.Counts{})
				r.leavesNoTrace("like tea", "what do i like")
				r.same("the outcomes", len(r.announced("ana", "bank.deleted")), 1)
				return
			}
			r.believes("ana", "I like tea.")
			r.same("the answer", r.mentalModel("ana", "me").Answer, "- I like tea.")
			r.same("the rejections of other documents", r.status("ana").Events.Rejected, int64(1))
			r.same("the outcomes", len(r.announced("ana", "document.deleted")), 1)
		})
	}
}

func TestForgettingASuccessorBringsBackWhatItSuperseded(t *testing.T) {
	r := newAuditedRig(t)
	w := r.start()
	homes := []string{"I live in Paris.", "I live in Rome.", "I live in Oslo."}
	r.check(w.DefineMentalModel(t.Context(), "ana", "home", "Where do I live?"))
	for i, home := range homes {
		r.learn("ana", appending(home, saidIn(time.Month(i+1), home)))
	}
	for _, step := range []struct{ forget, current string }{{homes[2], homes[1]}, {homes[0], homes[1]}} {
		r.same("what is forgotten", r.forget(w, "ana", step.forget), persistence.Forgotten{Events: 1, Facts: 1, Observations: 1})
		r.settle()
		r.believes("ana", step.current)
		r.same("the answer", r.mentalModel("ana", "home").Answer, "- "+step.current)
	}
	r.sameSet("the history", historyOf(r.observation("ana", homes[1])), nil)
	r.sameSet("the chunks extracted", r.extracted(0), homes)
}

func TestWhatWasInACallDuringForgettingDoesNotComeBack(t *testing.T) {
	r := newAuditedRig(t)
	p := r.usePuppet(func(p memory.Prompt, a *memory.Answer) error {
		// A new observation draws on an old one without naming it.
		if len(p.Facts) > 0 && p.Facts[0].Text == "I like jam." && slices.ContainsFunc(p.Observations, func(o memory.Observation) bool {
			return strings.Contains(o.Text, "quokka")
		}) {
			a.Changes = []memory.Change{changing(memory.Create, "I like jam, and a quokka.")(p)}
		}
		return nil
	})
	w := r.start()
	for name, document := range forgetting {
		for i, task := range []memory.Purpose{memory.Extract, memory.Consolidate, memory.Refresh, memory.Consolidate} {
			bank, event, left := name+" "+strings.Repeat("i", i+1), appending("日記", saying("I like a quokka.")), []string{"I like tea."}
			r.check(w.DefineMentalModel(t.Context(), bank, "me", "What do I like?"))
			r.learn(bank, saying("I like tea."))
			if i == 3 { // the call holds it only as an observation
				r.learn(bank, event)
				event, left = saying("I like jam."), append(left, "I like jam.")
			}
			r.duringCall(p, task, func() { r.send(bank, event) }, func() { r.forget(w, bank, document) })
			r.settle()
			if r.leavesNoTrace("quokka"); document == "" {
				left = nil
			}
			r.believes(bank, left...)
		}
	}
}

func TestWhatWasPublishedBeforeForgettingStaysForgottenAndWhatIsSentAfterIsRetained(t *testing.T) {
	r := newAuditedRig(t)
	r.prepare()
	idle := must(consumer.New(r.config))(t)
	events := []fields{
		appending("日記", fields{"id": "x", "content": "A quokka eats."}), appending("日記", chat("A quokka sleeps.")),
		appending("日記", fields{"content": "A quokka with no date.", "timestamp": "soon"}),
	}
	dated := replacing("日記", saidIn(time.June, "A quokka runs."))
	var early []persistence.Delivery
	for bank, document := range forgetting {
		early = append(early, delivery(bank, time.Now(), dated))
		r.handIn(early...)
		r.send(bank, events...)
		r.send(bank, saying("I like tea."))
		r.retain(bank, `{"document_id": "日記", "content": "quokka`)
		r.forget(&running{Worker: idle}, bank, document)
	}
	r.start()
	r.handIn(early...)
	r.settle()
	r.leavesNoTrace("quokka")
	r.sameSet("the chunks extracted", r.extracted(0), []string{"I like tea."})

	for bank := range forgetting {
		r.send(bank, replacing("日記", saidIn(time.January, "A quokka walks.")))
		r.learn(bank, events...)
	}
	r.hasFacts("a bank", "A quokka walks.", "A quokka eats.", "A quokka sleeps.")
	r.hasFacts("a document", "A quokka walks.", "A quokka eats.", "A quokka sleeps.", "I like tea.")
}

func TestForgottenTextIsNotSentByARoundThatWasWaiting(t *testing.T) {
	for _, task := range []memory.Purpose{memory.Extract, memory.Consolidate} {
		for _, document := range []string{"", "pets"} {
			t.Run(string(task)+" "+document, func(t *testing.T) {
				r := newAuditedRig(t)
				r.config.Limits.MaxInFlight = 1
				p := r.usePuppet(nil)
				w := r.start()
				r.learn("ana", appending("pets", saying("I had a quokka.")))
				both := fields{"items": []fields{appending("pets", saying("I like a quokka.")), saying("I like tea.")}}
				// Another's call takes the fleet's one place.
				take := func() {
					r.exec(`INSERT INTO calls VALUES (1, '', 'probe', 0, current_date, 0, 0, now() + interval '1 hour')`)
				}
				if task == memory.Consolidate {
					r.duringCall(p, memory.Extract, func() { r.send("ana", both) }, take)
					r.until("the facts are stored", func(s view.Status) bool { return s.Facts.Unconsolidated == 2 })
				} else {
					take()
					r.send("ana", both)
				}
				var fence int
				testenv.Eventually(t, "the round waits", func() bool {
					fence = r.number(`SELECT coalesce(max(fence), 0) FROM operations WHERE kind = $1`, string(task))
					return fence != 0
				})
				r.forget(w, "ana", document)
				before := len(p.asked(task))
				if free := func() { r.exec(`DELETE FROM calls WHERE id = 1`) }; document == "" {
					free()
				} else {
					r.duringCall(p, task, free, func() {
						r.same("the rounds that kept their turn", r.number(`SELECT count(*) FROM operations WHERE fence = $1`, fence), 1)
					})
				}
				r.settle()
				if sent := fmt.Sprint(p.asked(task)[before:]); strings.Contains(sent, "quokka") {
					t.Errorf("sent %s", sent)
				}
				if document != "" {
					r.believes("ana", "I like tea.")
				}
			})
		}
	}
}

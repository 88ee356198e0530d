package consumer_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

// sentencesOn are those of a paragraph that makes one chunk.
func sentencesOn(topic string) []string {
	return series("Note %d on "+topic+" runs "+strings.Repeat("on and ", 55)+"on.", 4)
}

// essay has a paragraph on each topic, and facts are its sentences.
func essay(topics ...string) (content string, facts []string) {
	for _, topic := range topics {
		content, facts = content+strings.Join(sentencesOn(topic), " ")+"\n\n", append(facts, sentencesOn(topic)...)
	}
	return content, facts
}

// rewrite replaces a document with an essay, and returns the topics that were extracted for it.
func (r *rig) rewrite(id string, topics ...string) (extracted []string) {
	r.t.Helper()
	before := len(r.calls(memory.Extract, ""))
	content, _ := essay(topics...)
	r.learn("ana", replacing("essay", fields{"id": id, "content": content}))
	r.same("the content of "+id, r.event("ana", id).Content, content)
	for _, text := range r.extracted(before) {
		extracted = append(extracted, strings.Fields(text)[3])
	}
	return extracted
}

func (r *rig) knowsOnly(topics ...string) {
	r.t.Helper()
	_, facts := essay(topics...)
	r.hasFacts("ana", facts...)
	r.believes("ana", facts...)
}

func TestAReplaceExtractsOnlyTheChunksThatChanged(t *testing.T) {
	r := newAuditedRig(t)
	r.start()
	for i, version := range []struct{ topics, extracted string }{
		{"ants bees cats", "ants bees cats"},
		{"ants dogs cats", "dogs"},
		{"ants bees cats", "bees"},
		{"ants bees cats", ""},
		{"eels cats ants", "eels"},
		{"cats", ""},
	} {
		id := fmt.Sprint("v", i)
		r.sameSet("extracted for "+id, r.rewrite(id, strings.Fields(version.topics)...), strings.Fields(version.extracted))
		r.knowsOnly(strings.Fields(version.topics)...)
		r.same("the state of "+id, r.event("ana", id).Extraction, "ok")
	}
	r.same("the first version is marked replaced", r.event("ana", "v0").Replaced, true)
	r.same("the versions announced", len(r.announced("ana", "retain.completed")), 6)
	r.leavesNoTrace("bees", "dogs", "eels")
}

func TestAReplaceKeepsThePiecesOfAChunkThatWasTooLarge(t *testing.T) {
	r := newAuditedRig(t)
	r.usePuppet(func(p memory.Prompt, _ *memory.Answer) error {
		if slices.ContainsFunc(p.Chunks, func(c memory.Chunk) bool { return len(c.Text) > 900 }) {
			return &policy.Failure{Class: policy.TooLarge}
		}
		return nil
	})
	r.start()
	r.rewrite("v1", "ants", "bees")
	const pieces = `SELECT id::text FROM chunks WHERE text LIKE '%ants%'`
	before := r.column(pieces)
	r.same("the pieces of a chunk", len(before), 2)
	r.rewrite("v2", "cats", "ants")
	r.sameSet("the pieces kept", r.column(pieces), before)
	r.knowsOnly("cats", "ants")
}

func TestARefusedChunkIsSkippedAloneAndStaysSoUntilEditedOrReplayed(t *testing.T) {
	r := newAuditedRig(t)
	r.sim.Set(sim.Config{Poisons: []sim.Poison{{Marker: "wasps", Fault: sim.Refused}}})
	w := r.start()
	skips := func(id string) {
		t.Helper()
		e := r.event("ana", id)
		wasps, _ := essay("wasps")
		if e.Extraction != "gave_up" || len(e.Skipped) != 1 || e.Skipped[0].Text != wasps || e.Skipped[0].Cause != "refused" {
			t.Errorf("%s is %q and skipped %+v", id, e.Extraction, e.Skipped)
		}
	}
	r.rewrite("v1", "ants", "wasps", "cats")
	r.knowsOnly("ants", "cats")
	skips("v1")

	r.sameSet("extracted", r.rewrite("v2", "wasps", "cats", "dogs"), []string{"dogs"})
	skips("v2")
	r.rewrite("v3", "cats", "dogs")
	r.same("the events once it is edited out", r.status("ana").Events, view.EventCounts{Ingested: 3})

	r.rewrite("v4", "cats", "wasps")
	r.sim.Set(sim.Config{})
	must(w.Replay(t.Context(), persistence.Replay{}))(t)
	r.same("the events after a replay", r.settle().Events, view.EventCounts{Ingested: 4})
	r.knowsOnly("cats", "wasps")
}

func TestAReplaceDuringACallKeepsWhatWasPaidForAndDropsTheRest(t *testing.T) {
	r := newAuditedRig(t)
	p := r.usePuppet(nil)
	r.start()
	for _, task := range []memory.Purpose{memory.Extract, memory.Consolidate} {
		bank, before := string(task), len(p.asked(memory.Extract))
		r.duringCall(p, task, func() { r.send(bank, replacing("d", chat("I like tea.", "I like quinces."))) }, func() {
			r.send(bank, replacing("d", chat("I like jam.", "I like tea.")))
			r.stored()
		})
		r.settle()
		r.hasFacts(bank, "I like jam.", "I like tea.")
		r.believes(bank, "I like jam.", "I like tea.")
		chunks := 0
		for _, prompt := range p.asked(memory.Extract)[before:] {
			chunks += len(prompt.Chunks)
		}
		r.same("the chunks extracted", chunks, 3)
	}
	r.leavesNoTrace("quince")
}

func TestAVersionReplacedWhilePendingIsNeverExtracted(t *testing.T) {
	r := newAuditedRig(t)
	r.prepare()
	now := time.Now()
	r.handIn(delivery("apart", now, replacing("d", chat("I like gin.", "I like tea."))))
	r.handIn(delivery("apart", now.Add(time.Second), replacing("d", chat("I like tea.", "I like jam."))))
	r.send("together", fields{"document_id": "d", "items": []fields{
		saying("I like ale."), replacing("d", saying("I like figs.")), replacing("e", saying("I like rye.")),
		replacing("d", chat("I like rum.", "I like cod.")), replacing("d", chat("I like cod.")), saying("I like oats."),
	}})
	r.start()
	r.same("pending events", r.settle().Events.Pending, int64(0))
	r.hasFacts("apart", "I like tea.", "I like jam.")
	r.hasFacts("together", "I like rye.", "I like cod.", "I like oats.")
	r.same("the chunks extracted", len(r.extracted(0)), 5)
}

func TestTheLatestVersionStaysInWhateverOrderTheyArrive(t *testing.T) {
	r := newAuditedRig(t)
	r.start()
	now := time.Now()
	want := map[string][]string{}
	for _, order := range everyOrder {
		bank := fmt.Sprint("published", order)
		published := []persistence.Delivery{
			delivery(bank, now, replacing("d", saying("This is version 1."))),
			delivery(bank, now.Add(time.Second), replacing("d", saying("This is version 2."))),
			delivery(bank, now.Add(2*time.Second), appending("d", saying("This was added."))),
		}
		for _, i := range slices.Concat(order, order) {
			r.handIn(published[i])
			r.send(fmt.Sprint("dated", order), replacing("d", fields{"content": fmt.Sprintf("This is version %d.", i), "timestamp": 1_800_000_000 + i}))
		}
		want[bank], want[fmt.Sprint("dated", order)] = []string{"This is version 2.", "This was added."}, []string{"This is version 2."}
	}
	r.settle()
	for bank, facts := range want {
		r.hasFacts(bank, facts...)
	}
}

func TestAppendsAtOnceAreAllKeptOnce(t *testing.T) {
	r := newAuditedRig(t)
	for range 3 {
		r.start()
	}
	lines := series("This is line %d.", 30)
	writer, now := r.store.Writer(r.config.Rules), time.Now()
	var senders sync.WaitGroup
	// Each line reaches a worker through the broker while another is storing it.
	for i, line := range lines {
		event := appending("d", fields{"id": line, "content": line})
		r.send("ana", event)
		senders.Go(func() {
			stored, err := writer.Intake(t.Context(), []persistence.Delivery{delivery("ana", now.Add(time.Duration(i)), event)})
			for _, request := range stored.Requests {
				_, err = r.js.Publish(t.Context(), "retaind.work."+string(request.Kind)+".ana", nil)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	senders.Wait()
	r.same("the events", r.settle().Events, view.EventCounts{Ingested: 30, Duplicate: 30})
	r.hasFacts("ana", lines...)
	r.sameSet("the chunks extracted", r.extracted(0), lines)
}

func TestWhatAReplaceRemovedCanBeAppendedAgain(t *testing.T) {
	r := newAuditedRig(t)
	r.start()
	r.learn("ana", appending("d", chat("I like tea.", "I like gin.")), appending("d", saying("I like jam.")), replacing("d", chat("I like tea.")))
	r.hasFacts("ana", "I like tea.")
	r.learn("ana", appending("d", chat("I like tea.", "I like gin.")), appending("d", saying("I like jam.")))
	r.hasFacts("ana", "I like tea.", "I like gin.", "I like jam.")
}

func TestAChunkThatSharedAFactWithARemovedOneIsReadAgainWithoutDoublingItsFacts(t *testing.T) {
	r := newAuditedRig(t)
	p := r.usePuppet(func(p memory.Prompt, a *memory.Answer) error {
		if len(p.Chunks) == 2 {
			a.Facts = append(a.Facts, memory.Fact{Text: "Tea goes with quinces.", Sources: []int64{p.Chunks[0].ID, p.Chunks[1].ID}})
		}
		return nil
	})
	w := r.start()
	both := fields{"items": []fields{saying("I like tea."), appending("d", saying("I like quinces."))}}
	r.learn("after", both)
	r.hasFacts("after", "I like tea.", "I like quinces.", "Tea goes with quinces.")
	must(w.ForgetDocument(t.Context(), "after", "d"))(t)
	r.settle()
	r.duringCall(p, memory.Extract, func() { r.send("during", both) }, func() { must(w.ForgetDocument(t.Context(), "during", "d"))(t) })
	r.settle()
	for _, bank := range []string{"after", "during"} {
		r.hasFacts(bank, "I like tea.")
		r.same("the sources in "+bank, r.observation(bank, "I like tea.").SourceCount, 1)
	}
	r.same("the extractions", len(p.asked(memory.Extract)), 4)
	r.leavesNoTrace("quince")
}

func TestThePartsOfOneVersionReplaceADocumentTogether(t *testing.T) {
	r := newAuditedRig(t)
	r.start()
	const replace = `{"document_id": "d", "update_mode": "replace", `
	r.retain("ana", replace+`"items": ["The roof is red.", "The door is blue."]}`)
	r.settle()
	r.hasFacts("ana", "The roof is red.", "The door is blue.")

	// Dropping its latest turn does not make a conversation an older version.
	const turns = `"messages": [{"content": "The gate is old.", "timestamp": "2026-01-01"}, {"content": "The path is wet.", "timestamp": "2026-01-02"}`
	r.retain("ana", replace+turns+`, {"content": "The pond is dry.", "timestamp": "2026-01-03"}]}`, replace+turns+`]}`)
	r.settle()
	r.hasFacts("ana", "The gate is old.", "The path is wet.")
}

func TestAnAppendThatComesAgainStaysReplaced(t *testing.T) {
	r := newAuditedRig(t)
	r.start()
	now, event := time.Now(), appending("d", fields{"id": "a", "content": "The roof is red."})
	first, again := delivery("ana", now, event), delivery("ana", now.Add(time.Second), event)
	r.handIn(first, again, delivery("ana", now.Add(2*time.Second), replacing("d", saying("The door is blue."))))
	r.handIn(first, again, delivery("ana", now.Add(3*time.Second), event))
	r.settle()
	r.hasFacts("ana", "The door is blue.")
}

func TestAVersionOfKnownItemsIsJudgedByWhichItLists(t *testing.T) {
	r := newAuditedRig(t)
	r.start()
	const (
		replace         = `{"document_id": "d", "update_mode": "replace", `
		roof, door      = `"id": "p1", "content": "The roof is red."}`, `"id": "p2", "content": "The door is blue."}`
		one, both       = replace + `"items": [{` + roof + `]}`, replace + `"items": [{` + roof + `, {` + door + `]}`
		red, blue, gate = "The roof is red.", "The door is blue.", "The gate is old."
	)
	for _, step := range []struct {
		body  string
		facts []string
	}{
		{both, []string{red, blue}},
		{replace + roof, []string{red, blue}},
		{one, []string{red}},
		{`{"document_id": "d", "content": "The gate is old."}`, []string{red, gate}},
		{one, []string{red, gate}},
		{both, []string{red, blue}},
		{replace + `"items": [{` + roof + `, {"id": "p2", "content": "Hi", "timestamp": "soon"}, "New."]}`, []string{red, blue}},
	} {
		r.retain("ana", step.body)
		r.settle()
		r.hasFacts("ana", step.facts...)
	}
}

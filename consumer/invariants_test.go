package consumer_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

// violations are queries for rows that must never exist.
var violations = map[string]string{
	"a bank's counts are wrong": `banks b WHERE (pending, ingested, gave_up, rejected, facts, unconsolidated, set_aside, observations) <> (
		(SELECT count(*) FROM events WHERE bank = b.bank AND state = 'pending'),
		(SELECT count(*) FROM events WHERE bank = b.bank AND state IN ('ok', 'gave_up')),
		(SELECT count(*) FROM events WHERE bank = b.bank AND state = 'gave_up'),
		(SELECT count(*) FROM rejections WHERE bank = b.bank),
		(SELECT count(*) FROM facts WHERE bank = b.bank),
		(SELECT count(*) FROM tasks WHERE bank = b.bank AND kind = 'consolidate' AND gave_up_at IS NULL),
		(SELECT count(*) FROM tasks WHERE bank = b.bank AND kind = 'consolidate' AND gave_up_at IS NOT NULL),
		(SELECT count(*) FROM observations WHERE bank = b.bank AND superseded_by IS NULL))`,
	"the fleet's totals are wrong": `(
		SELECT sum(pending), sum(ingested), sum(gave_up), sum(duplicate), sum(rejected), sum(facts), sum(unconsolidated),
			sum(set_aside), sum(observations), sum(operations) FROM totals
		EXCEPT SELECT sum(pending), sum(ingested), sum(gave_up), sum(duplicate), sum(rejected), sum(facts), sum(unconsolidated),
			sum(set_aside), sum(observations), (SELECT count(*) FROM operations) FROM banks) t WHERE EXISTS (SELECT FROM banks)`,
	"a task lacks its subject": `tasks WHERE kind <> 'webhook' AND (id, kind) NOT IN (
		SELECT id, 'extract' FROM chunks UNION SELECT id, 'consolidate' FROM facts UNION SELECT id, 'refresh' FROM mental_models
		UNION SELECT id, 'embed' FROM facts UNION SELECT id, 'embed' FROM observations WHERE superseded_by IS NULL)`,
	"a task lacks its operation": `tasks WHERE gave_up_at IS NULL AND (bank, kind) NOT IN (SELECT bank, kind FROM operations)`,
	"an event's state disagrees with its tasks": `events e WHERE state <> 'duplicate' AND state <> (
		SELECT CASE bool_or(gave_up_at IS NULL) WHEN true THEN 'pending' WHEN false THEN 'gave_up' ELSE 'ok' END
		FROM chunks JOIN tasks USING (id) WHERE event = e.id)`,
	"an event lacks its content": `events WHERE NOT replaced AND state <> 'duplicate' AND id NOT IN (SELECT event FROM chunks)`,
	"a chunk lacks its event":    `chunks WHERE event NOT IN (SELECT id FROM events WHERE NOT replaced)`,
	"a fact lacks a source":      `facts WHERE NOT sources <@ ARRAY(SELECT id FROM chunks)`,
	"a fact is in no observation, and has no task": `facts
		WHERE id NOT IN (SELECT fact FROM evidence UNION SELECT id FROM tasks WHERE kind = 'consolidate')`,
	"evidence lacks an end":         `evidence WHERE fact NOT IN (SELECT id FROM facts) OR observation NOT IN (SELECT id FROM observations)`,
	"an observation lacks evidence": `observations WHERE superseded_by IS NULL AND id NOT IN (SELECT observation FROM evidence)`,
	"history lacks its successor":   `observations WHERE superseded_by NOT IN (SELECT id FROM observations)`,
	"a vector lacks its subject":    `embeddings WHERE id NOT IN (SELECT id FROM facts UNION SELECT id FROM observations WHERE superseded_by IS NULL)`,
	"an answer lacks its evidence":  `mental_models WHERE NOT evidence <@ ARRAY(SELECT id FROM observations)`,
}

// audit holds at any moment, as each query reads one snapshot.
func (r *rig) audit() {
	r.t.Helper()
	for what, rows := range violations {
		var n int
		// The test's own context has ended by the time of its cleanup.
		if r.check(r.db.QueryRow(context.Background(), `SELECT count(*) FROM `+rows).Scan(&n)); n > 0 {
			r.t.Errorf("%s, %d times", what, n)
		}
	}
}

// newAuditedRig is a rig that is audited when its test ends.
func newAuditedRig(t *testing.T) *rig {
	t.Helper()
	r := newRig(t)
	t.Cleanup(r.audit)
	return r
}

type randomStep struct {
	Verb, Document string
	Turns          []string
}

var randomSteps = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) randomStep {
	verbs := []string{"append", "replace", "settle", "forget", "replay", "replace", "append", "forget the bank"}
	turns := []string{"I live in Paris.", "I live in Rome.", "I like tea.", "I own a bike.", "Poison is bad.", "I work at Acme."}
	return randomStep{
		rapid.SampledFrom(verbs).Draw(t, "verb"),
		rapid.SampledFrom([]string{"a", "b"}).Draw(t, "document"),
		rapid.SliceOfNDistinct(rapid.SampledFrom(turns), 1, 4, rapid.ID).Draw(t, "turns"),
	}
}), 12, 20)

func TestAnySequenceOfChangesLeavesTheFactsOfWhatRemains(t *testing.T) {
	r := newAuditedRig(t)
	r.usePuppet(func(p memory.Prompt, _ *memory.Answer) error {
		if slices.ContainsFunc(p.Chunks, func(c memory.Chunk) bool { return c.Text == "Poison is bad." }) {
			return &policy.Failure{Class: policy.Refused}
		}
		return nil
	})
	w := r.start()
	for seed := range 12 {
		bank, steps := fmt.Sprint("seed", seed), randomSteps.Example(seed)
		r.check(w.DefineMentalModel(t.Context(), bank, "home", "Where do I live?"))
		documents := map[string][]string{}
		for _, s := range steps {
			switch s.Verb {
			case "append":
				r.send(bank, appending(s.Document, chat(s.Turns...)))
				documents[s.Document] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(documents[s.Document], s.Turns))))
			case "replace":
				r.send(bank, replacing(s.Document, chat(s.Turns...)))
				documents[s.Document] = s.Turns
			case "forget":
				must(w.ForgetDocument(t.Context(), bank, s.Document))(t)
				delete(documents, s.Document)
			case "forget the bank":
				must(w.ForgetBank(t.Context(), bank))(t)
				clear(documents)
			case "replay":
				must(w.Replay(t.Context(), persistence.Replay{Bank: bank}))(t)
			case "settle":
				r.settle()
			}
		}
		r.audit()
		r.settle()
		want := slices.Concat(slices.Collect(maps.Values(documents))...)
		r.hasFacts(bank, slices.DeleteFunc(want, func(s string) bool { return s == "Poison is bad." })...)
		if t.Failed() {
			t.Fatalf("after %v", steps)
		}
	}
}

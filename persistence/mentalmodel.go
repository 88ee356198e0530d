package persistence

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/policy"
)

// DefineMentalModel sets a bank's standing question of the given name, and owes its answer.
func (w *Writer) DefineMentalModel(ctx context.Context, bank, name, question string) ([]Request, error) {
	return w.change(ctx, bulk, []string{bank}, func(t *tx) error {
		// Another question is another mental model, so an answer to the old one
		// that is still on its way finds nothing to be saved in.
		t.exec(`WITH old AS (DELETE FROM mental_models WHERE bank = $1 AND name = $2 AND question <> $3 RETURNING id)
			DELETE FROM tasks WHERE id IN (SELECT id FROM old)`, bank, name, question)
		var id []int64
		collect(t, &id, `INSERT INTO mental_models (bank, name, question) VALUES ($1, $2, $3)
			ON CONFLICT (bank, name) DO UPDATE SET question = $3 RETURNING id`, bank, name, question)
		if err := t.flush(ctx); err != nil {
			return err
		}
		var refresh owed
		refresh.add(t, policy.Refresh, bank, id[0])
		refresh.insert(t)
		return nil
	})
}

// DeleteMentalModel removes a mental model, or returns [ErrNotFound].
func (w *Writer) DeleteMentalModel(ctx context.Context, bank, name string) error {
	_, err := w.change(ctx, bulk, []string{bank}, func(t *tx) error {
		var id []int64
		collect(t, &id, `DELETE FROM mental_models WHERE bank = $1 AND name = $2 RETURNING id`, bank, name)
		if err := t.flush(ctx); err != nil {
			return err
		}
		if len(id) == 0 {
			return ErrNotFound
		}
		t.exec(`DELETE FROM tasks WHERE id = $1`, id[0])
		return nil
	})
	return err
}

// oweRefreshes adds a task for every mental model of the banks. After the next
// flush, *owing has the banks for which the caller must owe the operation.
func (t *tx) oweRefreshes(owing *[]string, banks []string) {
	collect(t, owing, `INSERT INTO tasks AS t (id, kind, bank) SELECT id, 'refresh', bank FROM mental_models WHERE bank = ANY($1) `+
		oweAgain+` RETURNING bank`, banks)
}

// Answered reports whether the task's mental model already has its answer from
// these observations, so that asking again would only cost money.
func (t *Task) Answered(evidence []memory.Observation) bool {
	return bytes.Equal(t.evidence, evidenceHash(evidence))
}

func evidenceHash(evidence []memory.Observation) []byte {
	hash := sha256.New()
	for _, o := range slices.SortedFunc(slices.Values(evidence), func(a, b memory.Observation) int { return cmp.Compare(a.ID, b.ID) }) {
		_, _ = fmt.Fprintf(hash, "%d %q\n", o.ID, o.Text) // a hash takes every write
	}
	return hash.Sum(nil)
}

func (s *saving) saveAnswer(bank string, call *Call) {
	task, evidence := call.Tasks[0], call.Prompt.Observations
	if task.Answered(evidence) {
		return
	}
	ids := make([]int64, len(evidence))
	for i, o := range evidence {
		ids[i] = o.ID
	}
	s.exec(`UPDATE mental_models SET answer = $2, evidence = $3, evidence_hash = $4, refreshed_at = now() WHERE id = $1`,
		task.ID, call.Answer.Text, ids, evidenceHash(evidence))
	s.emit(bank, "mental_model.refreshed", map[string]any{"name": task.name, "observations": len(ids)})
}

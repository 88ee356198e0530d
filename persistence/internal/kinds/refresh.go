package kinds

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/journal"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/persistence/internal/terms"
	"github.com/retaind/retaind/policy"
)

// refresh answers the question of a mental model.
var refresh = Kind{
	Subject:           `SELECT question AS text, name, evidence_hash, failed_hash, changes FROM mental_models WHERE id = t.id`,
	ShowsObservations: true,
	Reopened: func(t *queue.Tx, ids []int64) {
		t.Exec(`UPDATE mental_models SET failed_hash = NULL, changes = 0 WHERE id = ANY($1)`, ids)
	},
	NewSaver: func(c *Commit) Saver { return &refreshing{Commit: c} },
}

// Answered reports whether the task's mental model already has its answer from these observations.
func (t *Task) Answered(evidence []memory.Observation) bool {
	return bytes.Equal(t.EvidenceHash, evidenceHash(evidence))
}

// WouldFailAgain reports whether the task's mental model has been given up, and these
// observations are no reason to ask again.
func (t *Task) WouldFailAgain(evidence []memory.Observation) bool {
	return t.FailedHash != nil && (bytes.Equal(t.FailedHash, t.topicHash(evidence)) || !policy.RetriesAfterChange(t.Changes+1))
}

// topicHash changes with the observations that share a word with the question, or with
// all of them if none does.
func (t *Task) topicHash(evidence []memory.Observation) []byte {
	related := slices.DeleteFunc(slices.Clone(evidence), func(o memory.Observation) bool { return !terms.Overlap(t.Text, o.Text) })
	if len(related) == 0 {
		return evidenceHash(evidence)
	}
	return evidenceHash(related)
}

func evidenceHash(evidence []memory.Observation) []byte {
	hash := sha256.New()
	for _, o := range slices.SortedFunc(slices.Values(evidence), func(a, b memory.Observation) int { return cmp.Compare(a.ID, b.ID) }) {
		_, _ = fmt.Fprintf(hash, "%d %q\n", o.ID, o.Text) // a hash takes every write
	}
	return hash.Sum(nil)
}

type refreshing struct {
	nothing
	*Commit
}

func (r *refreshing) Save(bank string, call *Call) {
	task, evidence := call.Tasks[0], call.Prompt.Observations
	if task.FailedHash != nil {
		r.Exec(`UPDATE mental_models SET failed_hash = NULL, changes = 0 WHERE id = $1`, task.ID)
	}
	if task.Answered(evidence) {
		return
	}
	ids := make([]int64, len(evidence))
	for i, o := range evidence {
		ids[i] = o.ID
	}
	r.Exec(`UPDATE mental_models SET answer = $2, evidence = $3, evidence_hash = $4, refreshed_at = now() WHERE id = $1`,
		task.ID, call.Answer.Text, ids, evidenceHash(evidence))
	r.Emit(bank, "mental_model.refreshed", map[string]any{"name": task.Name, "observations": len(ids)})
}

// Failed records what a mental model was asked about when it was given up for a fault of its own.
func (r *refreshing) Failed(_ string, call *Call, gaveUp, _ int) {
	if gaveUp > 0 && call.Failure.Class != policy.Unavailable {
		r.Exec(`UPDATE mental_models SET changes = changes + (failed_hash <> $2 IS TRUE)::int, failed_hash = $2 WHERE id = $1`,
			call.Tasks[0].ID, call.Tasks[0].topicHash(call.Prompt.Observations))
	}
}

func (r *refreshing) GaveUp(bank string, task *Task, state policy.RetryState) {
	if task.FailedHash == nil { // else it has been announced
		r.Emit(bank, "mental_model.failed", map[string]any{"name": task.Name, "cause": state.Cause, "error": state.Error})
	}
}

// insertRefreshes adds the tasks of the mental models that a condition, which follows it, picks.
const insertRefreshes = `INSERT INTO tasks AS t (id, kind, bank) SELECT id, 'refresh', bank FROM mental_models WHERE `

// onRefreshConflict is [queue.OnTaskConflict], but a mental model that was given up for
// a fault of its own gets one attempt back, and not a whole chain of retries.
const onRefreshConflict = ` ON CONFLICT (id, kind) DO UPDATE SET revision = t.revision + 1, gave_up_at = NULL, replay_at = NULL,
	attempts = CASE WHEN t.gave_up_at IS NULL THEN t.attempts WHEN t.cause = 'unavailable' THEN 0 ELSE greatest(t.attempts - 1, 0) END`

// Refreshes are tasks that are being added for mental models.
type Refreshes struct {
	t     *queue.Tx
	banks []string
}

// AddRefreshes adds a task for every mental model of the banks. The caller must
// call [Refreshes.Schedule] after the next flush.
func AddRefreshes(t *queue.Tx, banks ...string) *Refreshes {
	r := &Refreshes{t: t}
	if len(banks) > 0 {
		pg.Collect(t.Tx, &r.banks, insertRefreshes+`bank = ANY($1)`+onRefreshConflict+` RETURNING bank`, banks)
	}
	return r
}

// Schedule schedules the operations of the banks that turned out to have mental models.
func (r *Refreshes) Schedule() {
	for _, bank := range r.banks {
		r.t.Schedule(policy.Refresh, bank)
	}
}

// DefineMentalModel sets a bank's standing question of the given name, and adds the task of answering it.
func DefineMentalModel(ctx context.Context, db *queue.DB, bank, name, question string) ([]queue.Request, error) {
	return db.Change(ctx, pg.Bulk, []string{bank}, func(t *queue.Tx) error {
		t.Keep(journal.Entry{MentalModel: &journal.MentalModel{Bank: bank, Name: name, Question: question}})
		// Another question is another mental model, so an answer to the old one
		// that is still on its way finds nothing to be saved in.
		t.Exec(`WITH old AS (DELETE FROM mental_models WHERE bank = $1 AND name = $2 AND question <> $3 RETURNING id)
			DELETE FROM tasks WHERE id IN (SELECT id FROM old)`, bank, name, question)
		var id int64
		t.Value(&id, `INSERT INTO mental_models (bank, name, question) VALUES ($1, $2, $3)
			ON CONFLICT (bank, name) DO UPDATE SET question = $3, from_template = false RETURNING id`, bank, name, question)
		if err := t.Flush(ctx); err != nil {
			return err
		}
		t.Exec(insertRefreshes+`id = $1`+onRefreshConflict, id)
		t.Schedule(policy.Refresh, bank)
		t.FlushOperation(queue.Request{Kind: policy.Refresh, Bank: bank}) // its first answer does not wait
		return nil
	})
}

// DeleteMentalModel removes a mental model, and reports whether there was one.
func DeleteMentalModel(ctx context.Context, db *queue.DB, bank, name string) (found bool, err error) {
	_, err = db.Change(ctx, pg.Bulk, []string{bank}, func(t *queue.Tx) error {
		t.Keep(journal.Entry{MentalModel: &journal.MentalModel{Bank: bank, Name: name, Deleted: true}})
		t.Value(&found, `WITH gone AS (DELETE FROM mental_models WHERE bank = $1 AND name = $2 RETURNING id),
				pending AS (DELETE FROM tasks WHERE id IN (SELECT id FROM gone))
			SELECT EXISTS (SELECT FROM gone)`, bank, name)
		return nil
	})
	return found, err
}

package queue

import (
	"time"

	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/policy"
)

// A TaskKey names a task. Its ID is that of its subject, such as a chunk.
type TaskKey struct {
	ID   int64
	Kind policy.Kind
}

// NewTasks collects tasks, to be inserted together.
type NewTasks []newTask

type newTask struct {
	TaskKey
	Bank      string
	CreatedAt time.Time
}

// Add adds a task, and schedules its operation.
func (n *NewTasks) Add(t *Tx, kind policy.Kind, bank string, id int64) {
	n.AddAt(t, kind, bank, id, t.Now)
}

// AddAt is [NewTasks.Add] with the time at which the task counts as added.
func (n *NewTasks) AddAt(t *Tx, kind policy.Kind, bank string, id int64, at time.Time) {
	*n = append(*n, newTask{TaskKey{id, kind}, bank, at})
	t.Schedule(kind, bank)
}

// OnTaskConflict is what becomes of a task t that is inserted while it exists. If
// it was given up, it starts afresh. Its revision rises, which tells a round that
// is working on it that its answer is already out of date.
const OnTaskConflict = ` ON CONFLICT (id, kind) DO UPDATE SET revision = t.revision + 1, gave_up_at = NULL, replay_at = NULL,
	attempts = CASE WHEN t.gave_up_at IS NULL THEN t.attempts ELSE 0 END`

const insertTasks = `INSERT INTO tasks AS t (id, kind, bank, created_at) SELECT id, kind, bank, coalesce(created_at, now()) FROM {rows}`

// Insert stores tasks whose subjects are new, which spares each row the check for a conflict.
func (n NewTasks) Insert(t *Tx) { pg.Write(t.Tx, n, insertTasks) }

// Upsert stores tasks that may exist already.
func (n NewTasks) Upsert(t *Tx) { pg.Write(t.Tx, n, insertTasks+OnTaskConflict) }

// A TaskState is a task's retry state, as it is to be stored.
type TaskState struct {
	TaskKey
	policy.RetryState
}

const taskByKey = "k.id = u.id AND k.kind = u.kind"

// SaveTasks stores the retry states of tasks.
func (t *Tx) SaveTasks(states []TaskState) {
	type row struct {
		TaskState
		GaveUpAt, ReplayAt time.Time
	}
	if len(states) == 0 {
		return
	}
	rows := make([]row, len(states))
	for i, s := range states {
		rows[i] = row{TaskState: s, ReplayAt: t.Rules.Policy.ReplayAt(s.Kind, s.RetryState, t.Now)}
		if s.GaveUp {
			rows[i].GaveUpAt = t.Now
		}
	}
	sql, args := pg.Rows(rows, `UPDATE tasks t SET cause = u.cause, error = u.error, attempts = u.attempts, strikes = u.strikes,
			throttles = u.throttles, replays = u.replays, max_batch = u.max_batch, max_related = u.max_related, not_before = u.not_before,
			doubted_at = u.doubted_at, awaits_provider = CASE WHEN u.doubted_at IS NOT NULL THEN $1 END,
			gave_up_at = u.gave_up_at, replay_at = u.replay_at
		FROM {rows}`+pg.ByKey("tasks", taskByKey), t.Rules.Provider.ID)
	t.Exec(sql, args...)
}

// DeleteTasks removes tasks that are done.
func (t *Tx) DeleteTasks(keys []TaskKey) {
	pg.Write(t.Tx, keys, `DELETE FROM tasks t USING {rows}`+pg.ByKey("tasks", taskByKey))
}

// makeDue ends the delays of the operations' tasks.
func (t *Tx) makeDue(requests []Request) {
	pg.Write(t.Tx, requests, `UPDATE tasks t SET not_before = now() FROM {rows}
		WHERE t.bank = u.bank AND t.kind = u.kind AND t.gave_up_at IS NULL AND t.not_before > now()`)
}

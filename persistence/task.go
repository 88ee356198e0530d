package persistence

import (
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/policy"
)

// A Task is one piece of owed work. Which of its subjects is set depends on its kind.
type Task struct {
	// ID is that of its subject.
	ID int64
	policy.Task

	Chunk memory.Chunk // extract
	Fact  memory.Fact  // consolidate
	// Text is a mental model's question, the text to embed, or a webhook's body.
	Text string
	// Trace is the traceparent of the event behind a chunk or fact.
	Trace string

	revision   int
	tags       []string
	inDocument bool   // of a chunk
	name       string // of a mental model
	evidence   []byte // the hash of what a mental model was last answered from
	isFact     bool   // of a text to embed
}

type taskKey struct {
	ID   int64
	Kind string
}

// owed collects new tasks, to be inserted together.
type owed []struct {
	ID         int64
	Kind, Bank string
}

func (o *owed) add(t *tx, kind policy.Kind, bank string, id int64) {
	*o = append(*o, owed{{id, string(kind), bank}}...)
	t.owe(kind, bank)
}

// oweAgain is what becomes of a task that is inserted while it is there: if it
// was given up it starts afresh, and its revision tells a round that holds it
// not to take it for done.
const oweAgain = `ON CONFLICT (id, kind) DO UPDATE SET revision = t.revision + 1, gave_up_at = NULL, replay_at = NULL,
	attempts = CASE WHEN t.gave_up_at IS NULL THEN t.attempts ELSE 0 END`

const insertTasks = `INSERT INTO tasks AS t (id, kind, bank) SELECT * FROM unnest($1::bigint[], $2::text[], $3::text[]) `

func (o owed) insert(t *tx) { execRows(t, o, insertTasks+oweAgain) }

// insertNew is for subjects that are new themselves. It spares each row the check for a conflict.
func (o owed) insertNew(t *tx) { execRows(t, o, insertTasks) }

// A taskState is a task's retry state, as it is to be stored.
type taskState struct {
	ID                                       int64
	Kind, Cause, Error                       string
	Attempts, Strikes, MaxBatch, MaxRelated  int
	NotBefore, DoubtedAt, GaveUpAt, ReplayAt pgtype.Timestamptz
}

func (t *tx) taskState(kind policy.Kind, id int64, s policy.Task) taskState {
	return taskState{
		id, string(kind), string(s.Cause), s.Error, s.Attempts, s.Strikes, s.MaxBatch, s.MaxRelated,
		orNull(s.NotBefore), orNull(s.DoubtedAt), pgtype.Timestamptz{Time: t.now, Valid: s.GaveUp},
		orNull(t.rules.Policy.ReplayAt(kind, s, t.now)),
	}
}

// byKey is the condition that joins table t to the rows u, which an update has
// unnested, by t's primary key. Going by ctid leaves the planner no way to scan
// t, however empty it believes it to be.
func byKey(table, match string) string {
	return ` WHERE t.ctid = (SELECT ctid FROM ` + table + ` k WHERE ` + match + `)`
}

func (t *tx) saveTasks(states []taskState) {
	execRows(t, states, `UPDATE tasks t SET cause = u.cause, error = u.error, attempts = u.attempts, strikes = u.strikes,
			max_batch = u.max_batch, max_related = u.max_related, not_before = u.not_before, doubted_at = u.doubted_at,
			gave_up_at = u.gave_up_at, replay_at = u.replay_at
		FROM unnest($1::bigint[], $2::text[], $3::text[], $4::text[], $5::int[], $6::int[], $7::int[], $8::int[],
			$9::timestamptz[], $10::timestamptz[], $11::timestamptz[], $12::timestamptz[])
			u (id, kind, cause, error, attempts, strikes, max_batch, max_related, not_before, doubted_at, gave_up_at, replay_at)`+
		byKey("tasks", "k.id = u.id AND k.kind = u.kind"))
}

func (t *tx) deleteTasks(keys []taskKey) {
	execRows(t, keys, `DELETE FROM tasks t USING unnest($1::bigint[], $2::text[]) u (id, kind)`+
		byKey("tasks", "k.id = u.id AND k.kind = u.kind"))
}

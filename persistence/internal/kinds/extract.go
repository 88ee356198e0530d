package kinds

import (
	"slices"
	"strconv"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/persistence/internal/terms"
	"github.com/retaind/retaind/policy"
)

// extract turns chunks into facts.
var extract = Kind{
	Subject: `SELECT c.text, c.terms IS NULL AS unindexed, c.event, c.position, c.start, e.* FROM chunks c, LATERAL (
			SELECT role, name, context, time, utc_offset, tags, document, published, failed, coalesce(traceparent, '') AS trace
			FROM events WHERE id = c.event LIMIT 1) e
		WHERE c.id = t.id`,
	ShowsBackground: true,
	FailsLoudly:     true,
	Reopened:        func(t *queue.Tx, chunks []int64) { UpdateEvents(t, chunks) },
	NewSaver:        func(c *Commit) Saver { return &extraction{Commit: c} },
}

// Chunk is the subject of an extraction.
func (t *Task) Chunk() memory.Chunk {
	return memory.Chunk{ID: t.ID, Text: t.Text, Role: t.Role, Name: t.Name, Context: t.Context, Document: t.Document, Time: inZone(t.Time, t.UTCOffset)}
}

type extraction struct {
	nothing
	*Commit
	facts  []factRow
	copies Copies
	// chunks are done or given up, so their events may have ended.
	chunks []int64
	ended  Endings
	// failed are events that have had a failed attempt.
	failed []int64
}

type factRow struct {
	ID                                         int64
	Bank, Text, Speaker, Sources, Terms, Trace string
	Time, StatedAt                             time.Time
	UTCOffset                                  int
	InDocument                                 bool
	Tags                                       pg.JSONB
}

func (e *extraction) Save(bank string, call *Call) {
	chunks := map[int64]*Task{}
	for _, task := range call.Tasks {
		if e.Exists(task) {
			chunks[task.ID] = task
			e.chunks = append(e.chunks, task.ID)
		}
		if task.Attempts > 0 {
			e.failed = append(e.failed, task.Event)
		}
	}
	erased := func(id int64) bool { return chunks[id] == nil }
	for _, fact := range call.Answer.Facts {
		if slices.ContainsFunc(fact.Sources, erased) {
			// A source was erased during the call. The others are read again, without it.
			for _, id := range fact.Sources {
				if !erased(id) {
					e.Revisions[chunks[id].TaskKey] = -1
				}
			}
		}
	}
	done := func(id int64) bool { return e.Current(chunks[id]) }
	for _, fact := range call.Answer.Facts {
		// If none of its sources is done, reading them again yields it again.
		if !slices.ContainsFunc(fact.Sources, erased) && slices.ContainsFunc(fact.Sources, done) {
			e.addFact(bank, fact, chunks)
		}
	}
}

func (e *extraction) addFact(bank string, fact memory.Fact, chunks map[int64]*Task) {
	row := factRow{
		ID: e.NextID(), Bank: bank, Text: fact.Text, Speaker: fact.Speaker, Sources: arrayLiteral(fact.Sources),
		Terms: terms.Vector(bank, fact.Text), Time: fact.Time, StatedAt: fact.StatedAt,
	}
	_, row.UTCOffset = fact.StatedAt.Zone()
	var tags sharedTags
	for _, id := range fact.Sources {
		tags.add(chunks[id].Tags)
		row.InDocument = row.InDocument || chunks[id].Document != ""
		row.Trace = chunks[id].Trace
	}
	row.Tags = e.copies.TagsJSON(tags.tags)
	e.facts = append(e.facts, row)
	e.Added.Add(e.Tx, policy.Consolidate, bank, row.ID)
	if e.Rules.Embeddings {
		e.Added.Add(e.Tx, policy.Embed, bank, row.ID)
	}
}

// Split cuts a chunk in two, each to be sent alone.
func (e *extraction) Split(bank string, task *Task) bool {
	head, tail, ok := memory.Halve(task.Text)
	if !ok || !e.Exists(task) {
		return ok
	}
	id, state := e.NextID(), task.RetryState
	state.MaxBatch = 1
	e.Exec(`WITH head AS (UPDATE chunks SET text = $2, terms = $6::text::tsvector WHERE id = $1 RETURNING *)
		INSERT INTO chunks (id, event, position, start, hash, event_bank, text, terms)
		SELECT $3, event, position, start + $4, hash, event_bank, $5, $7::text::tsvector FROM head`,
		task.ID, head, id, len(head), tail, terms.Words(bank, head), terms.Words(bank, tail))
	e.Added.Add(e.Tx, task.Kind, bank, id)
	e.States = append(e.States,
		queue.TaskState{TaskKey: task.TaskKey, RetryState: state},
		queue.TaskState{TaskKey: queue.TaskKey{ID: id, Kind: task.Kind}, RetryState: state})
	return true
}

func (e *extraction) Charged(task *Task) { e.failed = append(e.failed, task.Event) }

func (e *extraction) GaveUp(_ string, task *Task, _ policy.RetryState) {
	e.chunks = append(e.chunks, task.ID)
}

func (e *extraction) Write() {
	pg.WriteInPieces(e.Tx.Tx, e.facts, `INSERT INTO facts (id, bank, text, speaker, sources, terms, traceparent, time, stated_at, utc_offset, in_document, tags)
		SELECT id, bank, text, speaker, sources::bigint[], terms::tsvector, nullif(trace, ''), time, stated_at, utc_offset, in_document, tags FROM {rows}`)
	if len(e.failed) > 0 {
		e.Exec(`UPDATE events SET failed = true WHERE id = ANY($1) AND NOT failed`, e.failed)
	}
	e.ended = UpdateEvents(e.Tx, e.chunks)
}

func (e *extraction) Report() { e.Ledger.Extracted = e.ended.Emit(e.Tx) }

// arrayLiteral spells ids as text, since unnest can't yield arrays.
func arrayLiteral(ids []int64) string {
	literal := []byte{'{'}
	for i, id := range ids {
		if i > 0 {
			literal = append(literal, ',')
		}
		literal = strconv.AppendInt(literal, id, 10)
	}
	return string(append(literal, '}'))
}

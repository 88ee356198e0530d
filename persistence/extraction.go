package persistence

import (
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/terms"
	"github.com/retaind/retaind/policy"
)

// An extraction is what a commit saves of its extract rounds.
type extraction struct {
	facts []factRow
	// chunks are done or given up, so their events may have ended.
	chunks []int64
	ended  endings
}

type factRow struct {
	ID                                         int64
	Bank, Text, Speaker, Sources, Terms, Trace string
	Time, StatedAt                             time.Time
	InDocument                                 bool
	Tags                                       []byte
}

func (s *saving) addFacts(bank string, call *Call) {
	chunks := map[int64]*Task{}
	for _, task := range call.Tasks {
		if s.exists(policy.Extract, task.ID) {
			chunks[task.ID] = task
			s.chunks = append(s.chunks, task.ID)
		}
	}
	erased := func(id int64) bool { return chunks[id] == nil }
	for _, fact := range call.Answer.Facts {
		if slices.ContainsFunc(fact.Sources, erased) {
			// A source was erased during the call. The others are read again, without it.
			for _, id := range fact.Sources {
				if !erased(id) {
					s.revisions[taskKey{id, string(policy.Extract)}] = -1
				}
			}
		}
	}
	done := func(id int64) bool { return s.revisions[taskKey{id, string(policy.Extract)}] == chunks[id].revision }
	for _, fact := range call.Answer.Facts {
		// If none of its sources is done, reading them again yields it again.
		if slices.ContainsFunc(fact.Sources, erased) || !slices.ContainsFunc(fact.Sources, done) {
			continue
		}
		row := factRow{
			ID: s.nextID(), Bank: bank, Text: fact.Text, Speaker: fact.Speaker, Sources: arrayLiteral(fact.Sources),
			Terms: terms.Vector(bank, fact.Text), Time: fact.Time, StatedAt: fact.StatedAt,
		}
		var tags []string
		for _, id := range fact.Sources {
			tags = append(tags, chunks[id].tags...)
			row.InDocument = row.InDocument || chunks[id].inDocument
			row.Trace = chunks[id].Trace
		}
		row.Tags = tagsJSON(tags)
		s.facts = append(s.facts, row)
		s.owed.add(s.tx, policy.Consolidate, bank, row.ID)
		if s.rules.Embeddings {
			s.owed.add(s.tx, policy.Embed, bank, row.ID)
		}
	}
}

// split cuts a chunk that is too large in two, each to be sent alone, and
// reports whether it could.
func (s *saving) split(bank string, task *Task) bool {
	head, tail, ok := memory.Halve(task.Chunk.Text)
	if !ok || !s.exists(policy.Extract, task.ID) {
		return ok
	}
	id, state := s.nextID(), task.Task
	state.MaxBatch = 1
	s.exec(`WITH head AS (UPDATE chunks SET text = $2 WHERE id = $1 RETURNING event, position, start, hash)
		INSERT INTO chunks (id, event, position, start, hash, text) SELECT $3, event, position, start + $4, hash, $5 FROM head`,
		task.ID, head, id, len(head), tail)
	s.owed.add(s.tx, policy.Extract, bank, id)
	s.states = append(s.states, s.taskState(policy.Extract, task.ID, state), s.taskState(policy.Extract, id, state))
	return true
}

func (s *saving) writeFacts() {
	execRows(s.tx, s.facts, `INSERT INTO facts (id, bank, text, speaker, sources, terms, traceparent, time, stated_at, in_document, tags)
		SELECT id, bank, text, speaker, sources::bigint[], terms::tsvector, nullif(trace, ''), time, stated_at, in_document, tags
		FROM unnest($1::bigint[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[], $8::timestamptz[],
			$9::timestamptz[], $10::bool[], $11::jsonb[]) u (id, bank, text, speaker, sources, terms, trace, time, stated_at, in_document, tags)`)
	s.ended = s.restate(s.chunks)
}

// endings lists the ids of events that are no longer pending.
type endings map[ending][]string

type ending struct {
	bank string
	// cause is empty unless a chunk of the event was given up.
	cause string
}

// restate derives the state of the chunks' events from their tasks. The result
// is filled by the next flush.
func (t *tx) restate(chunks []int64) endings {
	ended := endings{}
	if len(chunks) == 0 {
		return ended
	}
	const tasksOfEvent = `FROM chunks c, LATERAL (SELECT * FROM tasks WHERE id = c.id AND kind = 'extract' LIMIT 1) t WHERE c.event = e.id`
	t.each(func(rows pgx.Rows) error {
		var e ending
		var key, state string
		if err := rows.Scan(&e.bank, &key, &state, &e.cause); err != nil {
			return err
		}
		if state != "pending" {
			ended[e] = append(ended[e], key)
		}
		return nil
	}, `UPDATE events e SET state = (SELECT CASE bool_or(t.gave_up_at IS NULL)
			WHEN true THEN 'pending' WHEN false THEN 'gave_up' ELSE 'ok' END `+tasksOfEvent+`)
		WHERE id = ANY(ARRAY(SELECT event FROM chunks WHERE id = ANY($1)))
		RETURNING bank, key, state, CASE state WHEN 'gave_up' THEN (SELECT min(t.cause) `+tasksOfEvent+`) ELSE '' END`, chunks)
	return ended
}

// These keep an outcome well within a NATS message, as one that the broker
// refused would hold up all the others.
const (
	maxOutcomeIDs     = 250
	maxOutcomeIDBytes = 16 << 10
)

// outcomeIDs returns as many of the first ids as one outcome takes.
func outcomeIDs(ids []string) []string {
	for n := min(len(ids), maxOutcomeIDs); ; n /= 2 {
		if encoded, _ := json.Marshal(ids[:n]); len(encoded) <= maxOutcomeIDBytes { // strings always encode
			return ids[:n]
		}
	}
}

// reportEvents emits the outcomes of events that have ended, and counts them.
func (t *tx) reportEvents(ended endings) (events int) {
	for e := range ended {
		events += len(ended[e])
		for rest := ended[e]; len(rest) > 0; {
			ids := outcomeIDs(rest)
			rest = rest[len(ids):]
			if e.cause == "" {
				t.emit(e.bank, "retain.completed", map[string]any{"event_ids": ids})
			} else {
				t.emit(e.bank, "retain.gave_up", map[string]any{"event_ids": ids, "cause": e.cause})
			}
		}
	}
	return events
}

// tagsJSON is the set of tags as a JSON array, or nil for none.
func tagsJSON(tags []string) []byte {
	if len(tags) == 0 {
		return nil
	}
	encoded, _ := json.Marshal(slices.Compact(slices.Sorted(slices.Values(tags)))) // strings always encode
	return encoded
}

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

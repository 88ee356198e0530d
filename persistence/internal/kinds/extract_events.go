package kinds

import (
	"encoding/json"
	"iter"

	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
)

// Endings lists the ids of events whose extraction has ended.
type Endings map[ending][]string

type ending struct {
	Bank string
	// Cause is empty unless a chunk of the event was given up.
	Cause string
}

// UpdateEvents derives the state of the chunks' events from their tasks. The
// result is filled by the next flush.
func UpdateEvents(t *queue.Tx, chunks []int64) Endings {
	ended := Endings{}
	if len(chunks) == 0 {
		return ended
	}
	type event struct {
		ending
		Key, State string
	}
	const tasksOfEvent = `FROM chunks c, LATERAL (SELECT * FROM tasks WHERE id = c.id AND kind = 'extract' LIMIT 1) t WHERE c.event = e.id`
	pg.Each(t.Tx, func(e event) {
		if e.State != "pending" {
			ended[e.ending] = append(ended[e.ending], e.Key)
		}
	}, `UPDATE events e SET state = (SELECT CASE bool_or(t.gave_up_at IS NULL)
			WHEN true THEN 'pending' WHEN false THEN 'gave_up' ELSE 'ok' END `+tasksOfEvent+`)
		WHERE id = ANY(ARRAY(SELECT event FROM chunks WHERE id = ANY($1)))
		RETURNING bank, key, state, CASE state WHEN 'gave_up' THEN (SELECT min(t.cause) `+tasksOfEvent+`) ELSE '' END AS cause`, chunks)
	return ended
}

// Emit adds the events' outcomes to the transaction, and counts the events.
func (ended Endings) Emit(t *queue.Tx) (events int) {
	for e, all := range ended {
		events += len(all)
		for ids := range OutcomeIDs(all) {
			if e.Cause == "" {
				t.Emit(e.Bank, "retain.completed", map[string]any{"event_ids": ids})
			} else {
				t.Emit(e.Bank, "retain.gave_up", map[string]any{"event_ids": ids, "cause": e.Cause})
			}
		}
	}
	return events
}

// These keep an outcome well within a NATS message, as one that the broker
// refused would hold up all the others.
const (
	maxOutcomeIDs     = 250
	maxOutcomeIDBytes = 16 << 10
)

// OutcomeIDs cuts ids into lists that each fit one outcome.
func OutcomeIDs(ids []string) iter.Seq[[]string] {
	size := func(ids []string) int {
		encoded, _ := json.Marshal(ids) // strings always encode
		return len(encoded)
	}
	return func(yield func([]string) bool) {
		for len(ids) > 0 {
			n := min(len(ids), maxOutcomeIDs)
			for size(ids[:n]) > maxOutcomeIDBytes {
				n /= 2
			}
			if !yield(ids[:n]) {
				return
			}
			ids = ids[n:]
		}
	}
}

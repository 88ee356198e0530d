package erase

import (
	"context"
	"slices"
	"strings"

	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/persistence/internal/terms"
	"github.com/retaind/retaind/policy"
)

// laterTurns is how far down a conversation a turn's words are looked for. It covers
// a full call, all of whose turns are shown the same background.
const laterTurns = 100

// words is a set of search terms.
type words map[string]bool

func wordsOf(texts ...string) words {
	all := words{}
	for _, text := range texts {
		for word := range strings.FieldsSeq(terms.Words("", text)) {
			all[word] = true
		}
	}
	return all
}

// addBorrowers adds to the erasure the facts of later turns that hold one of the given
// words although their own sources don't, and so took it from the given events. Those
// turns are then read again. The events must still have their rows.
func (e *erasure) addBorrowers(ctx context.Context, events []int64, erased words) error {
	t := e.t
	var later []int64
	pg.Collect(t.Tx, &later, `SELECT id FROM chunks WHERE event = ANY(ARRAY(
			SELECT DISTINCT later.id FROM events e, LATERAL (
				SELECT id, time FROM events WHERE bank = e.bank AND document = e.document AND NOT replaced AND duplicate_of IS NULL
					AND (published, id) > (e.published, e.id) ORDER BY published, id LIMIT $2) later
			WHERE e.id = ANY($1) AND later.id <> ALL($1) AND (later.time < $3) IS NOT TRUE))`, events, laterTurns, pg.NullIfZero(e.horizon))
	if err := t.Flush(ctx); err != nil || len(later) == 0 {
		return err
	}
	if op := t.Operations[queue.Request{Kind: policy.Extract, Bank: e.bank}]; op != nil && op.Fence != 0 {
		// A call in flight may have been shown the words. This voids its answer.
		t.Exec(`UPDATE tasks SET revision = revision + 1 WHERE id = ANY($1) AND kind = 'extract' AND gave_up_at IS NULL`, later)
	}

	type fact struct {
		ID   int64
		Text string
		Own  []string
	}
	pg.Each(t.Tx, func(f fact) {
		var suspect []string
		for word := range wordsOf(f.Text) {
			if erased[word] {
				suspect = append(suspect, word)
			}
		}
		if len(suspect) == 0 {
			return
		}
		if own := wordsOf(f.Own...); slices.ContainsFunc(suspect, func(word string) bool { return !own[word] }) {
			e.facts = append(e.facts, f.ID)
		}
	}, `SELECT id, text, ARRAY(SELECT concat_ws(' ', e.role, e.name, c.text, e.context)
			FROM chunks c JOIN events e ON e.id = c.event WHERE c.id = ANY(f.sources)) AS own
		FROM facts f WHERE id = ANY(ARRAY(`+citing+`)) AND NOT `+citesWithdrawn, later)
	return t.Flush(ctx)
}

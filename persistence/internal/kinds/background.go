package kinds

import (
	"cmp"
	"slices"
	"strings"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/policy"
)

// maxBackgroundBytes is how much of an earlier turn is shown. It is the end, since
// that is where a long answer asks its question.
const maxBackgroundBytes = 400

// Conversations holds, for each document of a round, the turns that may be shown as
// background, in order. The events with no document count as one conversation.
type Conversations map[string][]*Task

// inOrder sorts chunks as they were said.
func inOrder(a, b *Task) int {
	return cmp.Or(cmp.Compare(a.Published, b.Published), cmp.Compare(a.Event, b.Event), cmp.Compare(a.Position, b.Position), cmp.Compare(a.Start, b.Start))
}

// LoadConversations returns the conversations of some rounds, given their tasks by
// bank. Each has the round's own chunks, and after the next flush the stored turns before them.
func LoadConversations(t *queue.Tx, rounds map[string][]*Task) map[string]Conversations {
	type start struct {
		Bank, Document   string
		Published, Event int64
	}
	var starts []start
	all := make(map[string]Conversations, len(rounds))
	for bank, tasks := range rounds {
		turns := Conversations{}
		for _, task := range slices.SortedFunc(slices.Values(tasks), inOrder) {
			if _, started := turns[task.Document]; !started {
				starts = append(starts, start{Bank: bank, Document: task.Document, Published: task.Published, Event: task.Event})
				turns[task.Document] = nil
			}
			if !task.Failed && task.Attempts == 0 {
				turns[task.Document] = append(turns[task.Document], task)
			}
		}
		all[bank] = turns
	}
	if len(starts) == 0 {
		return all
	}
	type row struct {
		Bank string
		Task
	}
	// A chunk with no terms is one that an older worker stored, whose text is not yet readable.
	sql, args := pg.Rows(starts, `SELECT u.bank, u.document, e.id AS event, e.published, e.role, e.name, e.context, e.time, e.utc_offset, e.tags, c.*
		FROM {rows},
		LATERAL (SELECT * FROM events WHERE bank = u.bank AND document = u.document AND NOT replaced AND duplicate_of IS NULL
			AND (published, id) < (u.published, u.event) ORDER BY published DESC, id DESC LIMIT $1) e,
		LATERAL (SELECT id, text FROM chunks WHERE event = e.id AND terms IS NOT NULL ORDER BY position DESC, start DESC LIMIT 1) c
		WHERE NOT e.failed AND e.state <> 'gave_up' AND c.text <> ''`, policy.BackgroundTurns)
	var copies Copies
	pg.Each(t.Tx, func(r row) {
		copies.Load(t.Rules, &r.Subject)
		turns := all[r.Bank][r.Document]
		at, _ := slices.BinarySearchFunc(turns, &r.Task, inOrder)
		all[r.Bank][r.Document] = slices.Insert(turns, at, &r.Task)
	}, sql, args...)
	return all
}

// Prompt is the extraction of the tasks, with up to n earlier turns of each of their documents.
func (c Conversations) Prompt(tasks []*Task, n int) memory.Prompt {
	tasks = slices.SortedFunc(slices.Values(tasks), inOrder)
	prompt := memory.Prompt{Task: memory.Extract, Chunks: make([]memory.Chunk, len(tasks))}
	var firsts []*Task
	tags := map[string][]string{}
	for i, task := range tasks {
		if _, started := tags[task.Document]; !started {
			firsts = append(firsts, task)
		}
		prompt.Chunks[i], tags[task.Document] = task.Chunk(), append(tags[task.Document], task.Tags...)
	}
	for _, first := range firsts {
		turns := c[first.Document]
		end, _ := slices.BinarySearchFunc(turns, first, inOrder)
		for _, turn := range turns[max(end-n, 0):end] {
			// A fact may repeat words of its background, and must not carry them under a tag that they lack.
			if !slices.ContainsFunc(tags[first.Document], func(tag string) bool { return !slices.Contains(turn.Tags, tag) }) {
				prompt.Background = append(prompt.Background, turn.ending())
			}
		}
	}
	return prompt
}

func (t *Task) ending() memory.Chunk {
	chunk := t.Chunk()
	if excess := len(chunk.Text) - maxBackgroundBytes; excess > 0 {
		chunk.Text = "…" + strings.ToValidUTF8(chunk.Text[excess:], "")
	}
	return chunk
}

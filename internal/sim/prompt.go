package sim

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/memory"
)

// A setting stands on a turn, or on its conversation if the turns share it.
type setting struct{ Context, Date, Time string }

type turn struct {
	setting
	ID, Role, Name, Text string
}

type conversation struct {
	setting
	Background, Events []turn
}

type statement struct{ Said, Text string }

var errNotAPrompt = errors.New("the user message is not a retaind prompt")

// ReadPrompt reads the user message of a chat request. A provider sees none of
// retaind's ids, so those in the result are positions, counted from 1, and the
// documents are named d1, d2 and so on. The times of chunks are whole minutes.
// If the purpose is empty, as in a request with no schema, the content decides it.
func ReadPrompt(purpose memory.Purpose, message string) (memory.Prompt, error) {
	var in struct {
		Question            string
		Conversations       []conversation
		Observations, Facts []statement
	}
	if err := json.Unmarshal([]byte(message), &in); err != nil {
		return memory.Prompt{}, fmt.Errorf("%w: %w", errNotAPrompt, err)
	}
	p := memory.Prompt{Task: purpose, Question: in.Question}
	if purpose == memory.Reflect {
		p.Task, p.Cite = memory.Refresh, true
	}
	for i, c := range in.Conversations {
		document := "d" + strconv.Itoa(i+1)
		for _, t := range c.Background {
			p.Background = append(p.Background, t.chunk(document, c.setting))
		}
		for _, t := range c.Events {
			p.Chunks = append(p.Chunks, t.chunk(document, c.setting))
		}
	}
	slices.SortStableFunc(p.Chunks, func(a, b memory.Chunk) int { return cmp.Compare(a.ID, b.ID) })
	for i, s := range in.Observations {
		p.Observations = append(p.Observations, memory.Observation{ID: int64(i + 1), Text: s.Text, StatedAt: readTime(s.Said)})
	}
	for i, s := range in.Facts {
		p.Facts = append(p.Facts, memory.Fact{ID: int64(i + 1), Text: s.Text, StatedAt: readTime(s.Said)})
	}
	p.Task = cmp.Or(p.Task, purposeOf(p))
	return p, nil
}

func purposeOf(p memory.Prompt) memory.Purpose {
	switch {
	case p.Question != "":
		return memory.Refresh
	case len(p.Facts) > 0:
		return memory.Consolidate
	case len(p.Chunks) == 1 && p.Chunks[0].Text == "I like tea." && p.Chunks[0].Time.YearDay() == 1:
		return memory.Probe
	default:
		return memory.Extract
	}
}

func (t turn) chunk(document string, shared setting) memory.Chunk {
	id, _ := strconv.ParseInt(strings.TrimPrefix(t.ID, "e"), 10, 64) // The background has no ids.
	return memory.Chunk{
		ID: id, Text: t.Text, Role: t.Role, Name: t.Name, Document: document,
		Context: cmp.Or(t.Context, shared.Context),
		Time:    readTime(cmp.Or(t.Date, shared.Date) + " " + cmp.Or(t.Time, shared.Time)),
	}
}

// readTime returns the zero time if s is not a time as a prompt writes it.
func readTime(s string) time.Time {
	for _, layout := range []string{"2006-01-02 Mon 15:04 UTC-07:00", time.RFC3339, time.DateOnly} {
		if t, err := time.ParseInLocation(layout, s, time.UTC); err == nil {
			return t
		}
	}
	return time.Time{}
}

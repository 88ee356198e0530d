package wire

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/memory"
)

type fact struct {
	Events  []id    `json:"events"`
	Text    *string `json:"text"`
	Speaker string  `json:"speaker"`
	When    id      `json:"when"` // a year may come as a number
}

type change struct {
	Facts        []id   `json:"facts"`
	Observations []id   `json:"observations"`
	Action       string `json:"action"`
	OutdatedBy   id     `json:"outdated_by"`
	Text         string `json:"text"`
}

// An id is a string, though a model with no schema may write a number.
type id string

func (i *id) UnmarshalJSON(data []byte) error {
	if data[0] >= '0' && data[0] <= '9' {
		*i = id(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(i))
}

// index returns the position that i names among n things of a kind.
func (i id) index(kind string, n int) (int, error) {
	position, err := strconv.Atoi(strings.TrimPrefix(string(i), kind))
	if err != nil || position < 1 || position > n {
		return 0, errors.New("the answer names an id that was not in the prompt")
	}
	return position - 1, nil
}

var errShape = errors.New("the answer is JSON of the wrong shape")

// DecodeAnswer reads what a model wrote in answer to p, and gives it p's ids.
// Its errors quote nothing.
func DecodeAnswer(p memory.Prompt, content string) (a memory.Answer, err error) {
	switch p.Task {
	case memory.Refresh:
		a.Text, err = decodeField[string](content, "answer")
	case memory.Consolidate:
		a.Changes, err = decodeChanges(p, content)
	default:
		a.Facts, err = decodeFacts(p, content)
	}
	return a, err
}

func decodeField[T any](content, key string) (value T, err error) {
	raw, err := findField(content, key)
	if err != nil {
		return value, err
	}
	// Null would pass for an empty list, which means "nothing to remember".
	if string(raw) == "null" || json.Unmarshal(raw, &value) != nil {
		return value, errShape
	}
	return value, nil
}

func decodeFacts(p memory.Prompt, content string) ([]memory.Fact, error) {
	written, err := decodeField[[]fact](content, "facts")
	if err != nil {
		return nil, err
	}
	var facts []memory.Fact
	for _, w := range written {
		if w.Text == nil {
			return nil, errShape
		}
		if len(w.Events) == 0 && len(p.Chunks) == 1 {
			w.Events = []id{"1"}
		}
		f := memory.Fact{Text: *w.Text, Speaker: w.Speaker}
		var said time.Time
		for _, event := range w.Events {
			i, err := event.index(eventID, len(p.Chunks))
			if err != nil {
				return nil, err
			}
			f.Sources, said = append(f.Sources, p.Chunks[i].ID), p.Chunks[i].Time
		}
		// On the day it was said, the event's own time is the more exact.
		if when := string(w.When); when != said.Format(time.DateOnly) {
			f.Time = parseTime(when, said.Location(), time.DateOnly, "2006-01", "2006", time.RFC3339)
		}
		facts = append(facts, f)
	}
	return facts, nil
}

func decodeChanges(p memory.Prompt, content string) ([]memory.Change, error) {
	written, err := decodeField[[]change](content, "changes")
	if err != nil {
		return nil, err
	}
	var changes []memory.Change
	for _, w := range written {
		if w.Action == "" {
			return nil, errShape
		}
		c := memory.Change{Action: memory.Action(strings.ToLower(w.Action)), Text: w.Text}
		for _, fact := range w.Facts {
			i, err := fact.index(factID, len(p.Facts))
			if err != nil {
				return nil, err
			}
			c.Facts = append(c.Facts, p.Facts[i].ID)
		}
		switch {
		case strings.HasPrefix(string(w.OutdatedBy), observationID) && c.Action == memory.Archive:
			w.Observations = append(w.Observations, w.OutdatedBy)
		case w.OutdatedBy != "" && w.OutdatedBy != noID:
			i, err := w.OutdatedBy.index(factID, len(p.Facts))
			if err != nil {
				return nil, err
			}
			c.OutdatedBy = p.Facts[i].ID
		}
		for _, observation := range w.Observations {
			i, err := observation.index(observationID, len(p.Observations))
			if err != nil {
				return nil, err
			}
			c.Observations = append(c.Observations, p.Observations[i].ID)
		}
		changes = append(changes, c)
	}
	return changes, nil
}

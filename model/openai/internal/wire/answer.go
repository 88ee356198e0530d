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
	Events  list[word] `json:"events"`
	Text    *string    `json:"text"`
	Speaker string     `json:"speaker"`
	When    word       `json:"when"`
}

type change struct {
	Facts        list[word] `json:"facts"`
	Observations list[word] `json:"observations"`
	Action       word       `json:"action"`
	OutdatedBy   word       `json:"outdated_by"`
	Text         string     `json:"text"`
}

// A word is an id, an action or a date. It is read in lower case, and from a number
// too, since not every model is held to the schema. The "none" that stands for
// null in the instructions is read as the empty word.
type word string

func (w *word) UnmarshalJSON(data []byte) error {
	s := string(data)
	if data[0] < '0' || data[0] > '9' {
		s = ""
		if err := json.Unmarshal(data, &s); err != nil {
			return err
		}
	}
	if *w = word(strings.ToLower(strings.TrimSpace(s))); *w == "none" {
		*w = ""
	}
	return nil
}

// lookUp returns the things that ids name by their positions. It skips empty ids.
func lookUp[T any](things []T, kind string, ids ...word) ([]T, error) {
	var named []T
	for _, id := range ids {
		if id == "" {
			continue
		}
		position, err := strconv.Atoi(strings.TrimPrefix(string(id), kind))
		if err != nil || position < 1 || position > len(things) {
			return nil, errors.New("the answer names an id that was not in the prompt")
		}
		named = append(named, things[position-1])
	}
	return named, nil
}

// DecodeAnswer reads what a model wrote in answer to p, and gives it p's ids. It
// takes any shape whose meaning is clear, such as a bare array of facts. Its errors
// quote nothing.
func DecodeAnswer(p memory.Prompt, content string) (a memory.Answer, err error) {
	r, err := readReply(content)
	if err != nil {
		return a, err
	}
	switch p.Task {
	case memory.Refresh:
		if a.Text, err = decodeText(r); err == nil && p.Cite {
			a.Sources, err = decodeSources(p, r)
		}
	case memory.Consolidate:
		a.Changes, err = decodeChanges(p, r)
	default:
		a.Facts, err = decodeFacts(p, r)
	}
	return a, err
}

func decodeText(r reply) (string, error) {
	var lines list[string]
	if json.Unmarshal(r.field("answer"), &lines) != nil || len(lines) == 0 {
		return "", errShape
	}
	return strings.Join(lines, "\n"), nil
}

// decodeSources returns nil only if the answer has no list of them.
func decodeSources(p memory.Prompt, r reply) ([]int64, error) {
	written := r.field("sources")
	if written == nil {
		return nil, nil
	}
	var ids list[word]
	if json.Unmarshal(written, &ids) != nil {
		return nil, errShape
	}
	cited, err := lookUp(p.Observations, observationID, ids...)
	sources := make([]int64, len(cited))
	for i, o := range cited {
		sources[i] = o.ID
	}
	return sources, err
}

func decodeFacts(p memory.Prompt, r reply) ([]memory.Fact, error) {
	written, err := readList[fact](r, "facts")
	if err != nil {
		return nil, err
	}
	// Outside a list of "facts", only its events show that an object is a fact.
	labelled := r.field("facts") != nil
	var facts []memory.Fact
	for _, w := range written {
		if w.Text == nil || w.Events == nil && !labelled {
			return nil, errShape
		}
		sources, err := lookUp(p.Chunks, eventID, w.Events...)
		if err != nil {
			return nil, err
		}
		if len(sources) == 0 && len(p.Chunks) == 1 {
			sources = p.Chunks
		}
		f := memory.Fact{Text: *w.Text, Speaker: w.Speaker}
		var said time.Time
		for _, c := range sources {
			if f.Sources = append(f.Sources, c.ID); !c.Time.Before(said) {
				said = c.Time
			}
		}
		f.Time = ownDate(strings.ToUpper(string(w.When)), said)
		facts = append(facts, f)
	}
	return facts, nil
}

// ownDate reads a fact's "when" in the zone in which it was said. It returns the
// zero time if that is no date, or only repeats the day or minute of the event.
func ownDate(when string, said time.Time) time.Time {
	when = strings.Replace(when, " ", "T", 1)
	for _, layout := range []string{time.DateOnly, "2006-01", "2006", "2006-01-02T15:04", "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", time.RFC3339} {
		t, err := time.ParseInLocation(layout, when, said.Location())
		if err != nil {
			continue
		}
		if when == said.Format(time.DateOnly) || t.Equal(said.Truncate(time.Minute)) {
			break
		}
		return t
	}
	return time.Time{}
}

func decodeChanges(p memory.Prompt, r reply) ([]memory.Change, error) {
	written, err := readList[change](r, "changes")
	if err != nil {
		return nil, err
	}
	var changes []memory.Change
	for _, w := range written {
		if w.Action == "" {
			return nil, errShape
		}
		c := memory.Change{Action: memory.Action(w.Action), Text: w.Text}
		if c.Action == memory.Archive && strings.HasPrefix(string(w.OutdatedBy), observationID) {
			w.Observations, w.OutdatedBy = append(w.Observations, w.OutdatedBy), ""
		}
		facts, err := lookUp(p.Facts, factID, w.Facts...)
		if err != nil {
			return nil, err
		}
		observations, err := lookUp(p.Observations, observationID, w.Observations...)
		if err != nil {
			return nil, err
		}
		for _, f := range facts {
			c.Facts = append(c.Facts, f.ID)
		}
		for _, o := range observations {
			c.Observations = append(c.Observations, o.ID)
		}
		if c.Action == memory.Archive { // No other action uses outdated_by.
			later, err := lookUp(p.Facts, factID, w.OutdatedBy)
			if err != nil {
				return nil, err
			}
			if len(later) > 0 {
				c.OutdatedBy = later[0].ID
			}
		}
		changes = append(changes, c)
	}
	return changes, nil
}

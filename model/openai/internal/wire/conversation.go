package wire

import (
	"slices"
	"time"

	"github.com/retaind/retaind/memory"
)

// A conversation is the part of an extraction prompt that comes from one document.
// The document's id is left out, as it is the publisher's and may be private.
type conversation struct {
	setting
	Background []turn `json:"background,omitempty"`
	Events     []turn `json:"events"`
}

// A turn is a chunk as a model sees it. A turn of the background has no ID.
type turn struct {
	ID string `json:"id,omitempty"`
	setting
	Role string `json:"role,omitempty"`
	Name string `json:"name,omitempty"`
	Text string `json:"text"`
}

// A setting is when and where something was said. A field that all the events of a
// conversation share is written once, on the conversation.
type setting struct {
	Context string `json:"context,omitempty"`
	Date    string `json:"date,omitempty"`
	Time    string `json:"time,omitempty"`
}

const (
	// The weekday lets a model resolve "last Friday".
	dateLayout = time.DateOnly + " Mon"
	// Without "UTC", a negative offset would read as a range of hours.
	timeLayout = "15:04 UTC-07:00"

	// maxContextTokens limits a context, which splitting a batch would not shorten.
	maxContextTokens = 200
	// maxBackgroundTokens limits a turn of the background. Its end is kept, because
	// that is what the next turn answers.
	maxBackgroundTokens = 200
)

// conversations groups p's chunks by document, in order of first appearance. An
// event's id is its position in p.Chunks, wherever the grouping puts it.
func conversations(p memory.Prompt) []conversation {
	var all []conversation
	position := map[string]int{}
	for i, chunk := range p.Chunks {
		at, seen := position[chunk.Document]
		if !seen {
			at, position[chunk.Document] = len(all), len(all)
			all = append(all, conversation{})
		}
		event := newTurn(chunk, chunk.Text)
		event.ID, event.Context = shortID(eventID, i), Truncate(chunk.Context, maxContextTokens)
		all[at].Events = append(all[at].Events, event)
	}
	for _, chunk := range p.Background {
		if at, seen := position[chunk.Document]; seen {
			all[at].Background = append(all[at].Background, newTurn(chunk, tail(chunk.Text, maxBackgroundTokens)))
		}
	}
	for i := range all {
		all[i].share(func(s *setting) *string { return &s.Context })
		all[i].share(func(s *setting) *string { return &s.Date })
		all[i].share(func(s *setting) *string { return &s.Time })
	}
	return all
}

func newTurn(c memory.Chunk, text string) turn {
	return turn{setting: setting{Date: c.Time.Format(dateLayout), Time: c.Time.Format(timeLayout)}, Role: c.Role, Name: c.Name, Text: text}
}

// share moves a field from the turns to the conversation if all its events agree on
// it. A turn of the background keeps a value that differs.
func (c *conversation) share(field func(*setting) *string) {
	value := *field(&c.Events[0].setting)
	if slices.ContainsFunc(c.Events, func(t turn) bool { return *field(&t.setting) != value }) {
		return
	}
	*field(&c.setting) = value
	for _, turns := range [][]turn{c.Background, c.Events} {
		for i := range turns {
			if own := field(&turns[i].setting); *own == value {
				*own = ""
			}
		}
	}
}

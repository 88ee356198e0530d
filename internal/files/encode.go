package files

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/retaind/retaind/memory"
)

type wireEvent struct {
	ID         string          `json:"id,omitempty"`
	Content    string          `json:"content,omitempty"`
	Role       string          `json:"role,omitempty"`
	Name       string          `json:"name,omitempty"`
	Context    string          `json:"context,omitempty"`
	DocumentID string          `json:"document_id,omitempty"`
	UpdateMode string          `json:"update_mode,omitempty"`
	Time       time.Time       `json:"timestamp,omitzero"`
	Tags       []string        `json:"tags,omitempty"`
	Metadata   json.RawMessage `json:"metadata,omitempty"`
	Flush      bool            `json:"flush,omitempty"`
	Messages   []wireEvent     `json:"messages,omitempty"`
	Items      []wireEvent     `json:"items,omitempty"`
}

// encode writes events as a message that [memory.Parse] reads back as the same events.
func encode(events []memory.Event, flush bool) ([]byte, error) {
	var wire wireEvent
	for _, e := range events {
		wire.Messages = append(wire.Messages, wireEvent{
			ID: e.ID, Content: e.Content, Role: e.Role, Name: e.Name, Context: e.Context,
			DocumentID: e.DocumentID, Time: e.Time, Tags: e.Tags, Metadata: e.Metadata,
		})
	}
	switch {
	case slices.ContainsFunc(events, func(e memory.Event) bool { return e.Turn }):
	case len(events) == 1 && !events[0].Listed:
		wire = wire.Messages[0]
	default:
		wire.Items, wire.Messages = wire.Messages, nil
	}
	if first := events[0]; first.Version > 0 {
		wire.ID, wire.DocumentID, wire.UpdateMode = cmp.Or(wire.ID, first.VersionID), first.DocumentID, "replace"
	}
	wire.Flush = flush
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(wire)
	return bytes.TrimSpace(body.Bytes()), err
}

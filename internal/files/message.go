package files

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/retaind/retaind/memory"
)

// A Message is a valid retain message in which every event states its id, so
// that publishing it again adds nothing, however much later. It holds one
// event, or all those that together replace a document.
type Message struct {
	Line   int
	Bank   string
	Events []memory.Event
	Body   []byte
}

// noID is given to memory.Parse as the id of last resort, to show which events have none.
var noID = rand.Text()

func (n *Namer) yieldMessages(rec record, bank string, yield func(Message, error) bool) bool {
	m := Message{Line: rec.line, Bank: bank}
	parsed := memory.Parse(memory.Message{
		Bank:   memory.EncodeBank(cmp.Or(m.Bank, "-")),
		Header: map[string][]string{"Nats-Msg-Id": {noID}, "Content-Type": {"application/json"}},
		Body:   rec.body,
	})
	if m.Bank == "" && (len(parsed.Events) > 0 || len(parsed.Rejections) > 0 && parsed.Rejections[0].Cause == "bank_mismatch") {
		return yield(Message{Line: rec.line}, errors.New("the record has no bank_id; add one, or pass --bank"))
	}
	for _, r := range parsed.Rejections {
		detail := r.Detail
		if r.Cause == "invalid_json" {
			detail = rec.syntaxFlaw(detail)
		}
		if !yield(Message{Line: rec.line}, errors.New(detail)) {
			return false
		}
	}
	for events := parsed.Events; len(events) > 0; events = events[len(m.Events):] {
		size := 1
		for size < len(events) && events[0].Version > 0 && events[size].Version == events[0].Version {
			size++
		}
		var err error
		m.Events = events[:size]
		n.name(m.Bank, m.Events)
		if m.Body, err = encode(m.Events); !yield(m, err) {
			return false
		}
	}
	return true
}

// syntaxFlaw says where in the file the record stops being JSON, and why.
func (rec record) syntaxFlaw(detail string) string {
	syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(rec.body, new(json.RawMessage)))
	if !ok {
		detail, _, _ = strings.Cut(detail, ";") // The rest is about headers.
		return detail
	}
	at := max(syntax.Offset-1, 0)
	before, rest, why := rec.body[:at], rec.body[at:], syntax.Error()
	switch {
	case bytes.HasPrefix(rest, []byte("NaN")), bytes.HasPrefix(rest, []byte("Infinity")):
		why = "JSON has no NaN or Infinity; write null"
	case bytes.HasSuffix(bytes.TrimSpace(before), []byte(",")) && bytes.IndexAny(rest, "]}") == 0:
		why = "a comma comes before the closing bracket"
	}
	return fmt.Sprintf("not valid JSON on line %d: %s", rec.line+bytes.Count(before, []byte("\n")), why)
}

// bankOf returns the bank_id of a record, or of a CloudEvent's data.
func bankOf(record gjson.Result) (bank string) {
	record.ForEach(func(key, value gjson.Result) bool {
		if strings.EqualFold(key.Str, "bank_id") && value.Type != gjson.JSON && strings.TrimSpace(value.String()) != "" {
			bank = cmp.Or(value.Str, value.Raw)
		}
		return true
	})
	if bank == "" && record.Get("specversion").Exists() {
		return bankOf(record.Get("data"))
	}
	return bank
}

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
	Messages   []wireEvent     `json:"messages,omitempty"`
	Items      []wireEvent     `json:"items,omitempty"`
}

// encode writes events as one message.
func encode(events []memory.Event) ([]byte, error) {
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
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(wire)
	return bytes.TrimSpace(body.Bytes()), err
}

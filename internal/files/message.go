package files

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/text/unicode/norm"

	"github.com/retaind/retaind/memory"
)

// A Message is a valid retain message in which every event states its id, so
// that publishing it again adds nothing, however much later. It holds one
// event, all those that together replace a document, or none if it is only a flush.
type Message struct {
	Line   int
	Bank   string
	Events []memory.Event
	Body   []byte
	// IsChunk is set if the event was cut from a text, and so has no record of its own.
	IsChunk bool
}

const onlyFlush = `{"flush":true}`

// take yields the messages and errors of a record, and reports whether to go on.
func (f *file) take(rec record) bool {
	if rec.err != nil {
		return f.yield(Message{Line: rec.line}, rec.err)
	}
	if isSilentTurn(rec.body) {
		f.skipped++
		turn := gjson.ParseBytes(rec.body)
		return !member(turn, "flush").Bool() || f.parse(record{line: rec.line, body: []byte(onlyFlush)}, cmp.Or(bankOf(turn), f.Bank))
	}
	for bank, body := range byBank(rec.body, f.Bank) {
		if rec.body = body; !f.parse(rec, bank) {
			return false
		}
	}
	return true
}

// parse is [file.take] for the part of a record that goes to one bank.
func (f *file) parse(rec record, bank string) bool {
	parsed := memory.Parse(memory.Message{
		Bank:   memory.EncodeBank(cmp.Or(bank, "-")),
		Header: map[string][]string{"Nats-Msg-Id": {noID}, "Content-Type": {"application/json"}},
		Body:   rec.body,
	})
	if bank == "" && (len(parsed.Events) > 0 || parsed.Flush || len(parsed.Rejections) > 0 && parsed.Rejections[0].Cause == "bank_mismatch") {
		return f.yield(Message{Line: rec.line}, errors.New("the record has no bank_id; add one, or pass --bank"))
	}
	for _, r := range parsed.Rejections {
		switch {
		case r.Cause == "invalid_json":
			r.Detail = rec.syntaxFlaw(r.Detail)
		case r.Cause == "invalid_timestamp" && strings.Contains(r.Detail, "day and month"):
			r.Detail += ", or pass --date-order dmy or mdy"
		case r.Cause == "no_content" && f.Map == "" && len(f.unread) > 0:
			r.Detail += " (--map content=FIELD takes it from another field)"
		}
		if !f.yield(Message{Line: rec.line}, errors.New(r.Detail)) {
			return false
		}
	}
	if parsed.Flush && len(parsed.Events) == 0 {
		return f.yield(Message{Line: rec.line, Bank: bank, Body: []byte(onlyFlush)}, nil)
	}
	for i := range parsed.Events {
		// Some editors save an accent as a character of its own, which would change the id.
		e := &parsed.Events[i]
		e.Content, e.Role, e.Name = norm.NFC.String(e.Content), norm.NFC.String(e.Role), norm.NFC.String(e.Name)
		if rec.turn {
			f.nameTurn(e, rec.opens)
		}
	}
	for events := parsed.Events; len(events) > 0; {
		size := 1
		for size < len(events) && events[0].Version > 0 && events[size].Version == events[0].Version {
			size++
		}
		f.Namer.name(bank, events[:size], func(warning string) { f.note(rec.line, warning) })
		body, err := encode(events[:size], parsed.Flush && size == len(events))
		if !f.yield(Message{Line: rec.line, Bank: bank, Events: events[:size], Body: body, IsChunk: f.isText}, err) {
			return false
		}
		events = events[size:]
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

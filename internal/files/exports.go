package files

import (
	"bufio"
	"encoding/json"
	"errors"
	"iter"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/retaind/retaind/internal/files/chat"
	"github.com/retaind/retaind/memory"
)

// normalize yields records in retaind's own form: mapped, respelled, and for a chat export, one for each turn.
func (f *file) normalize(records iter.Seq[record]) iter.Seq[record] {
	return func(yield func(record) bool) {
		for rec := range records {
			turns, isExport := f.reshape(&rec)
			if !isExport && !yield(rec) {
				return
			}
			for _, t := range turns {
				if !f.yieldTurn(yield, rec.line, t) {
					return
				}
			}
		}
	}
}

// reshape returns the turns of a record that is from a chat export, and changes any other in place.
func (f *file) reshape(rec *record) (turns []chat.Turn, isExport bool) {
	if rec.err == nil {
		rec.err = checkDecoded(rec.body, f.decoder)
	}
	if rec.opens && !rec.turn {
		f.chat.Begin()
	}
	if rec.err == nil && !rec.turn && !f.isText && json.Valid(rec.body) {
		if f.Map != "" {
			if rec.body, rec.err = f.Map.Apply(rec.body); rec.err != nil {
				return nil, false
			}
		}
		rec.body = []byte(respell(gjson.ParseBytes(rec.body), respellDepth))
		body := gjson.ParseBytes(rec.body)
		if f.Map == "" {
			if turns, isExport, rec.err = f.chat.Read(body); isExport {
				return turns, rec.err == nil
			}
		}
		eachField(body, respellDepth, func(name string, value gjson.Result, known bool) {
			if !known {
				f.leaveOut(name, value)
			}
		})
	}
	if len(rec.body) > maxRecordBytes {
		rec.body, rec.err = nil, errTooLarge
	}
	return nil, false
}

func (f *file) yieldTurn(yield func(record) bool, line int, t chat.Turn) bool {
	if t.Text == "" {
		f.unsaid++
		return true
	}
	body, err := t.Event()
	return yield(record{line: line, body: body, err: err, turn: true, opens: t.Opens})
}

// nameTurn gives a turn of an export an id, if it has none, from what it says and when. Turns that
// share their time, or have none, are chained, so that a second "Yes" is not taken for the first.
// The ids are stored, so the recipe can't change.
func (f *file) nameTurn(e *memory.Event, opens bool) {
	if opens || !e.Time.Equal(f.lastTurn.Time) {
		f.lastTurn.ID = ""
	}
	document := e.DocumentID
	if f.chat.Format == chat.WhatsApp {
		document = "" // It is the file's name, which the next export may not have.
	}
	if e.Turn = true; unnamed(e.ID) {
		e.ID = recordID("turn", e.Content, e.Role, e.Name, document, e.Time.UTC().Format(time.RFC3339Nano), f.lastTurn.ID)
	}
	f.lastTurn = *e
}

// whatsAppRecords yields a record for each message of a WhatsApp export.
func (f *file) whatsAppRecords(text *bufio.Reader) iter.Seq[record] {
	return func(yield func(record) bool) {
		var entry chat.Turn
		var said strings.Builder
		start, line := 0, 0
		finish := func() bool {
			switch t := f.chat.WhatsAppTurn(entry, said.String()); {
			case said.Len() > maxRecordBytes:
				return yield(record{line: start, err: errTooLarge})
			case !utf8.ValidString(t.Name + said.String()):
				return yield(record{line: start, err: errEncoding})
			case start > 0:
				t.Time = f.withCentury(t.Time)
				return f.yieldTurn(yield, start, t)
			}
			return strings.TrimSpace(said.String()) == "" ||
				yield(record{line: 1, err: errors.New("this does not start with a date and a time, as a WhatsApp message does; for other text, pass --format text")})
		}
		lines := bufio.NewScanner(text)
		for lines.Buffer(nil, maxRecordBytes); lines.Scan(); {
			line++
			if next, ok := chat.WhatsAppEntry(lines.Text()); ok {
				if !finish() {
					return
				}
				entry, start = next, line
				said.Reset()
				said.WriteString(strings.TrimRight(next.Text, " \t"))
			} else if said.Len() <= maxRecordBytes {
				said.WriteString("\n" + strings.TrimRight(lines.Text(), " \t"))
			}
		}
		if finish() && lines.Err() != nil {
			yield(record{line: line + 1, err: lines.Err()})
		}
	}
}

package records

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxTitleLines is how far down the header may be.
const maxTitleLines = 30

// columnFields maps a column's name, reduced to its letters, to an event's field.
var columnFields = map[string]string{
	"id": "id", "bankid": "bank_id", "bank": "bank_id", "content": "content", "role": "role", "name": "name",
	"context": "context", "documentid": "document_id", "document": "document_id", "timestamp": "timestamp",
	"tags": "tags", "metadata": "metadata", "updatemode": "update_mode",
}

type header struct {
	line      int // counted from 1; 0 if there is none
	separator rune
	names     []string
	known     int
}

func fieldOf(column string) string {
	return columnFields[strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, column)]
}

func newCSVReader(r io.Reader, separator rune) *csv.Reader {
	reader := csv.NewReader(r)
	reader.Comma, reader.FieldsPerRecord = separator, -1
	reader.TrimLeadingSpace = separator != '\t' // It would swallow empty cells.
	return reader
}

// findHeader picks the line and the separator that name the most fields, content among them.
func findHeader(lines [][]byte) (best header) {
	for i, line := range lines[:min(len(lines), maxTitleLines)] {
		for _, separator := range ",;\t|" {
			names, _ := newCSVReader(bytes.NewReader(line), separator).Read() // A title need not be CSV.
			h, hasContent := header{line: i + 1, separator: separator, names: names}, false
			for _, name := range names {
				if field := fieldOf(name); field != "" {
					h.known++
					hasContent = hasContent || field == "content"
				}
			}
			if hasContent && (h.known > best.known || h.line == best.line && h.known == best.known && len(names) > len(best.names)) {
				best = h
			}
		}
	}
	return best
}

// fields returns the field of each column up to the last that has a name.
func (h header) fields(options Options) ([]string, error) {
	var fields, unread []string
	width := 0
	for i, name := range h.names {
		field := fieldOf(name)
		if field != "" && slices.Contains(fields, field) {
			return nil, fmt.Errorf("two columns are named %s", field)
		}
		fields = append(fields, field)
		if name = strings.TrimSpace(name); name != "" {
			if width = i + 1; field == "" {
				unread = append(unread, name)
			}
		}
	}
	if len(unread) > 0 {
		options.notice("these columns are no fields of an event, and are left out: " + strings.Join(unread, ", "))
	}
	return fields[:width], nil
}

func csvRecords(text *bufio.Reader, options Options) iter.Seq[record] {
	return func(yield func(record) bool) {
		head, err := text.Peek(text.Size())
		if len(bytes.TrimSpace(head)) == 0 && errors.Is(err, io.EOF) {
			return
		}
		lines := bytes.SplitAfter(head, []byte("\n"))
		h := findHeader(lines)
		if h.line == 0 {
			yield(record{err: fmt.Errorf(`no header in the first %d lines has a column named "content"`, maxTitleLines)})
			return
		}
		fields, err := h.fields(options)
		if err != nil {
			yield(record{line: h.line, err: err})
			return
		}
		_, _ = text.Discard(len(bytes.Join(lines[:h.line], nil))) // They are in the buffer.

		// The allowance is renewed for each row, so that an open quote can't fill the memory.
		allowance := &io.LimitedReader{R: text}
		if h.separator == '\t' {
			allowance.R = &cellQuoter{text: text}
		}
		rows := newCSVReader(allowance, h.separator)
		for rec, more := (record{line: h.line}), true; more; {
			allowance.N = maxRecordBytes
			cells, err := rows.Read()
			switch syntax, isSyntax := errors.AsType[*csv.ParseError](err); {
			case allowance.N == 0:
				yield(record{line: rec.line + 1, err: errTooLarge})
				return
			case errors.Is(err, io.EOF):
				return
			case isSyntax:
				rec = record{line: h.line + syntax.StartLine, err: fmt.Errorf(
					`a stray or missing quote, so all up to line %d is left out; put the cell in quotes, and write a quote in it as ""`, h.line+syntax.Line)}
			case err != nil:
				yield(record{line: rec.line + 1, err: err})
				return
			case isFiller(cells, h.names):
				continue
			default:
				line, _ := rows.FieldPos(0)
				rec.line = h.line + line
				rec.body, rec.err = rowJSON(fields, cells)
			}
			more = yield(rec)
		}
	}
}

// isFiller spots an empty row, a code fence, and the header again where two files were joined.
func isFiller(cells, names []string) bool {
	cells[0] = strings.TrimPrefix(cells[0], "\uFEFF")
	joined := strings.TrimSpace(strings.Join(cells, ""))
	return joined == "" || joined == "```" || slices.Equal(cells, names)
}

func rowJSON(fields, cells []string) ([]byte, error) {
	if len(cells) < len(fields) || strings.TrimSpace(strings.Join(cells[len(fields):], "")) != "" {
		return nil, fmt.Errorf("the row has %d cells and the header %d; a cell that holds the separator needs quotes", len(cells), len(fields))
	}
	event := map[string]any{}
	for i, field := range fields {
		switch cell := strings.TrimSpace(cells[i]); {
		case field == "" || cell == "":
		case !utf8.ValidString(cell):
			return nil, errEncoding
		case (field == "tags" && cell[0] == '[' || field == "metadata") && json.Valid([]byte(cell)):
			event[field] = json.RawMessage(cell)
		case field == "tags":
			event[field] = splitTags(cell)
		default:
			event[field] = cell
		}
	}
	return json.Marshal(event)
}

// splitTags reads "a, b", and also ['a', 'b'] as pandas writes a list.
func splitTags(cell string) []string {
	padding := " "
	if strings.HasPrefix(cell, "[") && strings.HasSuffix(cell, "]") {
		cell, padding = cell[1:len(cell)-1], ` '"`
	}
	tags := strings.FieldsFunc(cell, func(r rune) bool { return r == ',' || r == ';' })
	for i, tag := range tags {
		tags[i] = strings.Trim(tag, padding)
	}
	return tags
}

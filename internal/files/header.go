package files

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// maxTitleLines is how far down the header may be.
const maxTitleLines = 30

// columnFields maps a column's name, reduced to its letters, to an event's field.
var columnFields = map[string]string{
	"id": "id", "bankid": "bank_id", "bank": "bank_id", "content": "content", "role": "role", "name": "name",
	"context": "context", "documentid": "document_id", "document": "document_id", "timestamp": "timestamp",
	"tags": "tags", "metadata": "metadata", "updatemode": "update_mode",
}

// A header is a row of a CSV file, read as the names of its columns.
type header struct {
	line      int // counted from 1; 0 if there is none
	separator rune
	names     []string
	known     int // how many of the names are fields
	content   bool
}

func newHeader(line int, separator rune, names []string) header {
	h := header{line: line, separator: separator, names: names}
	for _, name := range names {
		if field := fieldOf(name); field != "" {
			h.known++
			h.content = h.content || field == "content"
		}
	}
	return h
}

// certain reports whether the row names the content and a second field, which a
// title or a row of data hardly does.
func (h header) certain() bool { return h.content && h.known > 1 }

func fieldOf(column string) string {
	return columnFields[strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, column)]
}

// filled counts the names that are not blank.
func (h header) filled() int {
	return len(slices.DeleteFunc(slices.Clone(h.names), func(name string) bool { return strings.TrimSpace(name) == "" }))
}

// follows reports whether a row is the header of a file that was joined on: it
// names the content, and each of its cells names a field or a column above.
func (h header) follows(above header) bool {
	return slices.Equal(h.names, above.names) || h.content && h.filled() > 1 && !slices.ContainsFunc(h.names, func(name string) bool {
		same := func(other string) bool { return strings.EqualFold(strings.TrimSpace(other), strings.TrimSpace(name)) }
		return fieldOf(name) == "" && strings.TrimSpace(name) != "" && !slices.ContainsFunc(above.names, same)
	})
}

// findHeader returns the first line that is certainly a header, or else the first
// that names the content. A line as wide as a likely header above it is a row.
func findHeader(lines [][]byte) (found header, err error) {
	err = fmt.Errorf(`no header in the first %d lines has a column named "content"`, maxTitleLines)
	var other header // names some field, but not the content
	for i, line := range lines[:min(len(lines), maxTitleLines)] {
		cut := func(separator rune) header {
			names, _ := newCSVReader(bytes.NewReader(line), separator).Read() // A title need not be CSV.
			return newHeader(i+1, separator, names)
		}
		under := func(above header) bool {
			return above.filled() > 1 && len(cut(above.separator).names) == len(above.names)
		}
		var h header
		for _, separator := range ",;\t|" {
			if c := cut(separator); c.known > h.known || c.known == h.known && len(c.names) > len(h.names) {
				h = c
			}
		}
		switch {
		case under(found):
		case h.certain():
			return h, nil
		case h.content && under(other):
			err = fmt.Errorf(`line %d has no column named "content", and line %d reads as a row under it; `+
				"rename the column or, if that is a title, remove it", other.line, h.line)
		case h.content && found.line == 0:
			found = h
		case h.known > 0 && other.line == 0:
			other = h
		}
	}
	if found.line == 0 {
		return found, err
	}
	return found, nil
}

// titleLines counts the lines above the header that hold any text.
func (h header) titleLines(lines [][]byte) (n int) {
	for _, line := range lines[:h.line-1] {
		line = bytes.TrimSpace(line)
		if len(bytes.Trim(line, ",;|\t \"")) > 0 && !bytes.HasPrefix(line, []byte("```")) && !bytes.HasPrefix(line, []byte("sep=")) {
			n++
		}
	}
	return n
}

// fields returns the field of each column, up to the last column that has a name.
func (f *file) fields(h header) ([]string, error) {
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
		f.note(0, "these columns are no fields of an event, and are left out: "+strings.Join(unread, ", "))
	}
	return fields[:width], nil
}

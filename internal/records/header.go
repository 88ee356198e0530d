package records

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

// certain rules out a title or a cell that reads "Content": that would hardly
// stand beside another field's name.
func (h header) certain() bool { return h.content && h.known > 1 }

func fieldOf(column string) string {
	return columnFields[strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, column)]
}

// follows reports whether a row under the given fields is in truth the header of
// a file that was joined on, and not an event with a tag such as "content".
func (h header) follows(fields []string) bool {
	content := slices.Index(fields, "content")
	return h.certain() && (h.known > 2 || content >= len(h.names) || fieldOf(h.names[content]) != "")
}

// findHeader returns the first line that is certainly a header, or else the
// first that names the content and is not a row under some other header.
func findHeader(lines [][]byte) (found header) {
	widths := map[int]bool{} // of lines that name some field
	for i, line := range lines[:min(len(lines), maxTitleLines)] {
		var h header
		for _, separator := range ",;\t|" {
			names, _ := newCSVReader(bytes.NewReader(line), separator).Read() // A title need not be CSV.
			if other := newHeader(i+1, separator, names); other.known > h.known || other.known == h.known && len(names) > len(h.names) {
				h = other
			}
		}
		if h.certain() {
			return h
		}
		if h.content && found.line == 0 && !widths[len(h.names)] {
			found = h
		}
		widths[len(h.names)] = widths[len(h.names)] || h.known > 0 && len(h.names) > 1
	}
	return found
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

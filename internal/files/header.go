package files

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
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
	fields    []string // for each name, or ""
	known     int      // how many of the names are fields
	content   bool
}

func (f *file) newHeader(line int, separator rune, names []string) header {
	h := header{line: line, separator: separator, names: names, fields: make([]string, len(names))}
	for i, name := range names {
		if field, _ := f.column(name); field != "" {
			h.fields[i] = field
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

// column returns the field that a column fills, if any, and the key that its cells
// get in a record. That is the column's own name if the map is to find it there.
func (f *file) column(name string) (field, key string) {
	own := fieldOf(name)
	for mapped, path := range f.Map.All() {
		if path != "" && strings.EqualFold(path, strings.TrimSpace(name)) && field != "content" {
			field, key = mapped, path
		}
		if mapped == own {
			own = ""
		}
	}
	return cmp.Or(field, own), cmp.Or(key, own)
}

// contentColumn is the name of the column that every file must have.
func (f *file) contentColumn() string {
	return cmp.Or(maps.Collect(f.Map.All())["content"], "content")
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
		return h.fields[slices.Index(h.names, name)] == "" && strings.TrimSpace(name) != "" && !slices.ContainsFunc(above.names, same)
	})
}

// findHeader returns the first line that is certainly a header, or else the first
// that names the content. A line as wide as a likely header above it is a row.
func (f *file) findHeader(lines [][]byte) (found header, err error) {
	err = fmt.Errorf(`no header in the first %d lines has a column named %q; --map content=COLUMN names another`, maxTitleLines, f.contentColumn())
	var other header // names some field, but not the content
	for i, line := range lines[:min(len(lines), maxTitleLines)] {
		cut := func(separator rune) header {
			names, _ := newCSVReader(bytes.NewReader(line), separator).Read() // A title need not be CSV.
			return f.newHeader(i+1, separator, names)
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
			err = fmt.Errorf(`line %d has no column named %q, and line %d reads as a row under it; `+
				"rename the column or, if that is a title, remove it", other.line, f.contentColumn(), h.line)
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

// A column is what [file.column] returns.
type column struct{ field, key string }

// columns returns the columns up to the last one that has a name.
func (f *file) columns(h header) ([]column, error) {
	var columns []column
	var unread []string
	width := 0
	for i, name := range h.names {
		field, key := f.column(name)
		if field != "" && slices.Contains(columns, column{field, key}) {
			return nil, fmt.Errorf("two columns are named %s", key)
		}
		columns = append(columns, column{field, key})
		if name = strings.TrimSpace(name); name != "" {
			if width = i + 1; field == "" {
				unread = append(unread, name)
			}
		}
	}
	if len(unread) > 0 {
		f.note(0, "these columns are no fields of an event, and are left out: "+strings.Join(unread, ", "))
	}
	for field, path := range f.Map.All() {
		if path != "" && !slices.ContainsFunc(columns, func(c column) bool { return strings.EqualFold(c.key, path) }) {
			return nil, fmt.Errorf("--map takes %s from the column %q, which the header lacks", field, path)
		}
	}
	return columns[:width], nil
}

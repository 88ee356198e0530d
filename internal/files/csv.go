package files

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
	"unicode/utf8"
)

func newCSVReader(r io.Reader, separator rune) *csv.Reader {
	reader := csv.NewReader(r)
	reader.Comma, reader.FieldsPerRecord = separator, -1
	reader.TrimLeadingSpace = separator != '\t' // It would swallow empty cells.
	return reader
}

func csvRecords(text *bufio.Reader, options Options) iter.Seq[record] {
	return func(yield func(record) bool) {
		head, err := text.Peek(text.Size())
		if len(bytes.TrimSpace(head)) == 0 && errors.Is(err, io.EOF) {
			return
		}
		lines := bytes.SplitAfter(head, []byte("\n"))
		h, err := findHeader(lines)
		if err != nil {
			yield(record{err: err})
			return
		}
		fields, err := h.fields(options)
		if err != nil {
			yield(record{line: h.line, err: err})
			return
		}
		if n := h.titleLines(lines); n > 0 {
			options.notice(fmt.Sprintf("the header is on line %d, and the lines of text above it are left out: %d", h.line, n))
		}
		_, _ = text.Discard(len(bytes.Join(lines[:h.line], nil))) // They are in the buffer.

		// The allowance is renewed for each row, so that an open quote can't fill the memory.
		text = bufio.NewReader(&unmarked{text: text, atLineStart: true})
		allowance := &io.LimitedReader{R: text}
		if h.separator == '\t' {
			allowance.R = &cellQuoter{text: text}
		}
		rows := newCSVReader(allowance, h.separator)
		above := h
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
			case isFiller(cells, above.names):
				continue
			default:
				line, _ := rows.FieldPos(0)
				rec.line = h.line + line
				switch row := newHeader(rec.line, h.separator, cells); {
				case row.follows(above):
					options.notice(fmt.Sprintf("line %d is another header, and names the columns from there on", row.line))
					if fields, err = row.fields(options); err == nil {
						above = row
						continue
					}
				case row.doubtful(above):
					err = errors.New("this could be a row or another header; split the file here or, if it is a row, use JSON Lines")
				case row.content && row.filled() > 1 && !row.hasSentence(above):
					options.notice(fmt.Sprintf(`line %d has a cell "content", and is read as a row; if it is another header, split the file there`, row.line))
				}
				if err != nil {
					yield(record{line: rec.line, err: fmt.Errorf("%w; the rest of the file is left out", err)})
					return
				}
				rec.body, rec.err = rowJSON(fields, cells)
			}
			more = yield(rec)
		}
	}
}

// isFiller spots an empty row, a code fence, and the same header again.
func isFiller(cells, names []string) bool {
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

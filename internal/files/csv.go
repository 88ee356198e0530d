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

// csvRecords yields each row under the header as a JSON object.
func (f *file) csvRecords(text *bufio.Reader) iter.Seq[record] {
	return func(yield func(record) bool) {
		head, err := text.Peek(text.Size())
		if len(bytes.TrimSpace(head)) == 0 && errors.Is(err, io.EOF) {
			return
		}
		lines := bytes.SplitAfter(head, []byte("\n"))
		h, err := f.findHeader(lines)
		if err != nil {
			yield(record{err: err})
			return
		}
		if n := h.titleLines(lines); n > 0 {
			f.note(0, fmt.Sprintf("the header is on line %d, and the lines of text above it are left out: %d", h.line, n))
		}
		_, _ = text.Discard(len(bytes.Join(lines[:h.line], nil))) // They are in the buffer.
		if stop := f.readRows(text, h, yield); stop.err != nil {
			yield(stop)
		}
	}
}

// readRows returns the error that keeps the rest of the file from being read, if there is one.
func (f *file) readRows(text *bufio.Reader, h header, yield func(record) bool) record {
	columns, err := f.columns(h)
	if err != nil {
		return record{line: h.line, err: err}
	}
	// The allowance is renewed for each row, so that an open quote can't fill the memory.
	allowance := &io.LimitedReader{R: text}
	rows, top := newCSVReader(&csvLines{text: bufio.NewReader(allowance), tabs: h.separator == '\t'}, h.separator), h.line
	for rec := (record{line: top}); ; {
		allowance.N = maxRecordBytes
		cells, err := rows.Read()
		switch syntax, isSyntax := errors.AsType[*csv.ParseError](err); {
		case allowance.N == 0:
			return record{line: rec.line + 1, err: errTooLarge}
		case errors.Is(err, io.EOF):
			return record{}
		case isSyntax:
			rec = record{line: top + syntax.StartLine, err: fmt.Errorf(
				`a stray or missing quote, so all up to line %d is left out; put the cell in quotes, and write a quote in it as ""`, top+syntax.Line)}
		case err != nil:
			return record{line: rec.line + 1, err: err}
		case slices.Contains([]string{"", "```"}, strings.TrimSpace(strings.Join(cells, ""))):
			continue
		default:
			line, _ := rows.FieldPos(0)
			rec.line = top + line
			switch row := f.newHeader(rec.line, h.separator, cells); {
			case row.follows(h):
				f.note(row.line, "this is another header, as where files were joined; a title above it counts as a row")
				if columns, err = f.columns(row); err == nil {
					h = row
					continue
				}
			case row.certain(): // A wrong guess would put the cells of all later rows in the wrong fields.
				err = errors.New("this could be a row or another header; split the file here or, if it is a row, use JSON Lines")
			case row.content && row.filled() > 1:
				f.note(row.line, `this has a cell "content", and is read as a row, as are any more like it; split the file at one that is a header`)
			}
			if err != nil {
				return record{line: rec.line, err: fmt.Errorf("%w; the rest of the file is left out", err)}
			}
			rec.body, rec.err = rowJSON(columns, cells)
		}
		if !yield(rec) {
			return record{}
		}
	}
}

// csvLines prepares lines for package csv. It drops the byte-order mark where files
// were joined, and in TSV it quotes the cells that have a quote inside. LazyQuotes
// would also let a cell that starts with a quote swallow the rows after it.
type csvLines struct {
	text     *bufio.Reader
	tabs     bool
	inQuotes bool
	line     strings.Reader
}

func (l *csvLines) Read(p []byte) (int, error) {
	for l.line.Len() == 0 {
		line, err := l.text.ReadString('\n')
		if line == "" {
			return 0, err // After a part of a line, the error comes again.
		}
		if line = strings.TrimPrefix(line, "\uFEFF"); l.tabs {
			line = l.quoteCells(line)
		}
		l.line.Reset(line)
	}
	return l.line.Read(p)
}

func (l *csvLines) quoteCells(line string) string {
	cells := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
	for i, cell := range cells {
		if !l.inQuotes {
			cell, l.inQuotes = strings.CutPrefix(cell, `"`)
		}
		if l.inQuotes {
			l.inQuotes = !strings.Contains(strings.ReplaceAll(cell, `""`, ""), `"`)
		} else {
			cells[i] = `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
		}
	}
	return strings.Join(cells, "\t") + "\n"
}

func rowJSON(columns []column, cells []string) ([]byte, error) {
	if len(cells) < len(columns) || strings.TrimSpace(strings.Join(cells[len(columns):], "")) != "" {
		return nil, fmt.Errorf("the row has %d cells and the header %d; a cell that holds the separator needs quotes", len(cells), len(columns))
	}
	event := map[string]any{}
	for i, c := range columns {
		switch field, cell := c.field, strings.TrimSpace(cells[i]); {
		case field == "" || cell == "":
		case !utf8.ValidString(cell):
			return nil, errEncoding
		case (field == "tags" && cell[0] == '[' || field == "metadata") && json.Valid([]byte(cell)):
			event[c.key] = json.RawMessage(cell)
		case field == "tags":
			event[c.key] = splitTags(cell)
		default:
			event[c.key] = cell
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

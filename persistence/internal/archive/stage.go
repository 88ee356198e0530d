package archive

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/policy"
)

const (
	// maxLineBytes has room for the largest event, escaped, and again as its chunks.
	maxLineBytes = 128 << 20
	// maxNameBytes keeps ids and names within what an index takes.
	maxNameBytes = 1024
	// batchBytes is how much of a file is sent to Postgres at a time.
	batchBytes = 256 << 10
)

// ErrBadFile marks a file that can't be imported.
var ErrBadFile = errors.New("nothing was imported")

func badLine(line int, problem string) error {
	return fmt.Errorf("%w: line %d: %s", ErrBadFile, line, problem)
}

// columns are a row of a table, by name. Rows of one type that have a "key" must differ in it.
type columns map[string]any

// A stagedRow is a row of import_rows. Number, Parent and Links are the file's numbers for rows.
type stagedRow struct {
	Line           int
	Type           string
	Number, Parent int64
	Links          pg.JSONB
	Doc            pg.JSONB
}

// A stager copies a file into import_rows.
type stager struct {
	bank string
	// limits allows the settings that bound what the bank may spend.
	limits bool
	// model and dimensions are those of the vectors that the database can use.
	model      string
	dimensions int

	line    int
	problem string // the first thing that is wrong with the line
	rows    []stagedRow
	size    int // of rows, in bytes
	counts  memory.Imported

	// A tenant's file has many banks, and only the lines of the one that is imported are wanted.
	ofTenant, wanted, found, ended bool
}

func (s *stager) require(ok bool, problem string) {
	if !ok && s.problem == "" {
		s.problem = problem
	}
}

func (s *stager) requireName(field, name string) {
	s.require(name != "" && len(name) <= maxNameBytes, "its "+field+" is missing or too long")
}

func (s *stager) time(field string, t time.Time) time.Time {
	s.require(t.After(time.Time{}) && t.UTC().Year() <= 9999, "its "+field+" is missing or out of range")
	return t.UTC()
}

func (s *stager) optionalTime(field string, t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return s.time(field, t)
}

func (s *stager) add(name string, row columns) { s.append(stagedRow{Type: name}, row) }

func (s *stager) addNumbered(name string, number, parent int64, links []int64, row columns) {
	s.require(number > 0, "it has no number")
	cited, _ := json.Marshal(append([]int64{}, links...)) // numbers always encode
	s.append(stagedRow{Type: name, Number: number, Parent: parent, Links: cited}, row)
}

func (s *stager) addWork(kind policy.Kind, subject int64, w *work) {
	if w != nil {
		s.require(w.Attempts >= 0, "its attempts are negative")
		s.append(stagedRow{Type: "task", Parent: subject},
			columns{"kind": kind, "gave_up_at": s.optionalTime("gave_up_at", w.GaveUpAt), "attempts": w.Attempts, "cause": w.Cause})
	}
}

// escapedNUL finds the one character that JSON can hold and Postgres can't.
var escapedNUL = regexp.MustCompile(`[^\\](?:\\\\)*\\u0000`)

func (s *stager) append(staged stagedRow, row columns) {
	var err error
	staged.Doc, err = json.Marshal(row)
	s.require(err == nil, "it holds a value that can't be stored")
	s.require(!bytes.Contains(staged.Doc, []byte(`\u0000`)) || !escapedNUL.Match(staged.Doc), "it holds a NUL")
	staged.Line = s.line
	s.rows, s.size = append(s.rows, staged), s.size+len(staged.Doc)
}

// read stages a whole file.
func (s *stager) read(ctx context.Context, t *pg.Tx, file io.Reader) error {
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, maxLineBytes)
	records := 0
	for lines.Scan() {
		s.line++
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF")))
		if len(line) == 0 {
			continue
		}
		if s.readLine(line, records); s.problem != "" {
			return badLine(s.line, s.problem)
		}
		if records++; s.size >= batchBytes {
			if err := s.flush(ctx, t); err != nil {
				return err
			}
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return badLine(s.line+1, "it is too long")
	case err != nil:
		return badLine(s.line+1, "the file did not arrive whole")
	case !s.ended:
		return badLine(s.line+1, `the file stops before its line of type "end", so it was cut short`)
	case !s.found:
		return badLine(s.line, "the file does not hold this bank; a bank from a tenant's export keeps its name")
	}
	return s.flush(ctx, t)
}

// readLine stages one line, given the number of records before it.
func (s *stager) readLine(line []byte, records int) {
	var kind struct {
		tagged
		Version int    `json:"version"`
		Bank    string `json:"bank_id"`
	}
	err := json.Unmarshal(line, &kind)
	s.require(utf8.Valid(line), "it is not UTF-8")
	s.require(err == nil, "it is not a JSON object with a type")
	s.require(!s.ended, "it comes after the end")
	s.require((kind.Type == headerType) == (records == 0), "a file from `retaind export` has one line of type "+headerType+", which is its first")
	switch kind.Type {
	case headerType:
		var h header
		s.require(kind.Version == formatVersion, fmt.Sprintf("the file has version %d, and this release reads version %d", kind.Version, formatVersion))
		if s.decode(line, &h); h.EmbeddingModel != s.model {
			s.dimensions = 0
		}
		s.ofTenant = h.Tenant != ""
		return
	case trailerType:
		var end trailer
		s.decode(line, &end)
		s.require(end.Lines == records, fmt.Sprintf("the file should have %d lines before its end, and has %d", end.Lines, records))
		s.ended = true
		return
	case banks.name:
		s.wanted = !s.ofTenant || kind.Bank == s.bank
		s.found = s.found || s.wanted
	}
	i := slices.IndexFunc(sections, func(each section) bool { return each.name == kind.Type })
	s.require(i >= 0, fmt.Sprintf("its type %.40q is unknown", kind.Type))
	s.require(s.found || s.ofTenant, "it comes before the line of type bank")
	if s.problem == "" && s.wanted {
		r := sections[i].newRecord()
		if s.decode(line, r); s.problem == "" {
			r.stage(s)
		}
	}
}

func (s *stager) decode(line []byte, into any) {
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		s.require(false, "its "+mistyped.Field[strings.LastIndexByte(mistyped.Field, '.')+1:]+" has the wrong type")
	} else if err != nil {
		s.require(false, fmt.Sprintf("%.200s", strings.TrimPrefix(err.Error(), "json: ")))
	}
}

func (s *stager) flush(ctx context.Context, t *pg.Tx) error {
	pg.Write(t, s.rows, `INSERT INTO import_rows SELECT line, type, nullif(number, 0), nullif(parent, 0),
		ARRAY(SELECT jsonb_array_elements_text(links)::bigint), doc FROM {rows}`)
	s.rows, s.size = nil, 0
	return t.Flush(ctx)
}

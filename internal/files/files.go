// Package files reads files of things to remember, as people save them, and
// turns them into retain messages. It holds one record at a time.
package files

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/htmlindex"
)

const (
	maxRecordBytes = 8 << 20
	sniffBytes     = 4096
)

var (
	errTooLarge = fmt.Errorf("the record is over the limit of %d bytes; is a quote or a bracket left open?", maxRecordBytes)
	errEncoding = errors.New("not UTF-8: name the file's encoding, as in --encoding windows-1252 (--encoding utf-8 replaces the bad bytes)")
)

// Options say what a file does not say of itself. All may be empty.
type Options struct {
	// Bank takes the records that have no bank_id.
	Bank string
	// Format is "json", "csv" or "text".
	Format string
	// Encoding is a label of the WHATWG standard. A byte-order mark overrides it.
	Encoding string
	// Notice is told what is left unread, though it is no fault.
	Notice func(text string)
	// Namer is shared by the files of one run, as they may hold parts of one document.
	Namer *Namer
}

// Check reports whether the format and the encoding are known.
func (o Options) Check() error {
	if !slices.Contains([]string{"", "json", "csv", "text"}, o.Format) {
		return errors.New("--format must be json, csv or text")
	}
	if _, err := htmlindex.Get(o.Encoding); err != nil && o.Encoding != "" {
		return errors.New("--encoding must be a name such as utf-8, windows-1252, gbk or shift_jis")
	}
	return nil
}

// A record is one JSON value, or the reason why there is none.
type record struct {
	line int // 0 for the file as a whole
	body []byte
	err  error
}

// Read yields the messages of a file. An error comes with a message that has
// only its Line, and reading goes on after it where it can. The name gives the
// format and, for text, the document; it is empty for a stream.
func Read(r io.Reader, name string, options Options) iter.Seq2[Message, error] {
	return func(yield func(Message, error) bool) {
		text, err := decode(r, options.Encoding)
		if err != nil {
			yield(Message{}, err)
			return
		}
		empty, skipped := true, 0
		ids := options.Namer
		if ids == nil {
			ids = NewNamer()
		}
		for rec := range split(text, name, options) {
			empty = false
			if rec.err == nil && !utf8.Valid(rec.body) {
				rec.err = errEncoding
			}
			if rec.err != nil && !yield(Message{Line: rec.line}, rec.err) {
				return
			}
			if rec.err != nil {
				continue
			}
			if json.Valid(rec.body) {
				rec.body = []byte(respell(gjson.ParseBytes(rec.body), respellDepth))
			}
			if isSilentTurn(rec.body) {
				skipped++
				continue
			}
			for bank, body := range byBank(rec.body, options.Bank) {
				if !ids.yieldMessages(record{line: rec.line, body: body}, bank, yield) {
					return
				}
			}
		}
		if skipped > 0 {
			options.notice(fmt.Sprintf("turns with no text, or of the roles system, developer, tool and function, are skipped: %d", skipped))
		}
		ids.warn(options)
		if empty {
			options.notice("it holds no records")
		}
	}
}

func (o Options) notice(text string) {
	if o.Notice != nil {
		o.Notice(text)
	}
}

func split(text *bufio.Reader, name string, options Options) iter.Seq[record] {
	extension := strings.ToLower(filepath.Ext(name))
	format := options.Format
	if format == "" {
		head, _ := text.Peek(sniffBytes) // An error comes again on reading.
		var err error
		if format, err = formatOf(extension, head); err != nil {
			return slices.Values([]record{{err: err}})
		}
	}
	switch format {
	case "json":
		return jsonRecords(text, extension == ".jsonl" || extension == ".ndjson")
	case "csv":
		return csvRecords(text, options)
	}
	if name != "" {
		name = filepath.Base(name)
	}
	return textRecords(text, name)
}

var startsLikeJSON = regexp.MustCompile("^\\s*(?:(?:```|//).*\n\\s*)*" + `(?:\{|\[\s*(?:["{]|\]\s*$))`)

func formatOf(extension string, head []byte) (string, error) {
	switch extension {
	case ".json", ".jsonl", ".ndjson":
		return "json", nil
	case ".csv", ".tsv":
		return "csv", nil
	case ".md", ".markdown":
		return "text", nil
	}
	if startsLikeJSON.Match(head) {
		return "json", nil
	}
	lines := bytes.SplitAfter(head, []byte("\n"))
	switch h, _ := findHeader(lines); { // With none, it is text.
	case !h.certain(), h.separator == '|' && strings.TrimSpace(h.names[0]) == "": // a Markdown table
		return "text", nil
	case h.titleLines(lines) > 0:
		return "", fmt.Errorf("line %d looks like the header of a table, but there is text above it: pass --format csv or --format text", h.line)
	}
	return "csv", nil
}

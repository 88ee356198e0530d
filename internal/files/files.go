package files

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/transform"
)

const (
	maxRecordBytes = 8 << 20
	sniffBytes     = 4096
)

var errTooLarge = fmt.Errorf("the record is over the limit of %d bytes; is a quote or a bracket left open?", maxRecordBytes)

// Options supply what a file leaves open. All may be empty.
type Options struct {
	// Bank takes the records that have no bank_id.
	Bank string
	// Format is "json", "csv" or "text".
	Format string
	// Encoding is a label of the WHATWG standard. A byte-order mark overrides it.
	Encoding string
	// Notice is given warnings, and told of what is left out without being an error.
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
		f := file{Options: options, decoder: decoderFor(options.Encoding), yield: yield, noted: map[string]bool{}}
		text, err := plainText(decode(r, f.decoder))
		if err != nil {
			yield(Message{}, err)
			return
		}
		f.Namer = cmp.Or(f.Namer, NewNamer())
		empty := true
		for rec := range f.split(text, name) {
			if empty = false; !f.take(rec) {
				return
			}
		}
		if f.skipped > 0 {
			f.note(0, fmt.Sprintf("turns with no text, or of the roles system, developer, tool and function, are skipped: %d", f.skipped))
		}
		if empty {
			f.note(0, "it holds no records")
		}
	}
}

// A file is the state of one call of [Read].
type file struct {
	Options
	decoder transform.Transformer
	yield   func(Message, error) bool
	isText  bool
	skipped int // turns with nothing to remember
	noted   map[string]bool
}

// note gives a notice the first time that it applies. Line 0 is the whole file.
func (f *file) note(line int, text string) {
	if f.Notice == nil || f.noted[text] {
		return
	}
	if f.noted[text] = true; line > 0 {
		text = fmt.Sprintf("line %d: %s", line, text)
	}
	f.Notice(text)
}

// split finds the format of a text, and yields its records.
func (f *file) split(text *bufio.Reader, name string) iter.Seq[record] {
	extension := strings.ToLower(filepath.Ext(name))
	format := f.Format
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
		return f.csvRecords(text)
	}
	if f.isText = true; name != "" {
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

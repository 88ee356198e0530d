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

	"github.com/retaind/retaind/internal/files/chat"
	"github.com/retaind/retaind/memory"
)

const (
	maxRecordBytes = 8 << 20
	// maxExportBytes is for a conversation of a chat export, whose turns are sent one by one.
	maxExportBytes = 128 << 20
	sniffBytes     = 4096
)

var errTooLarge = tooLarge(maxRecordBytes)

func tooLarge(limit int) error {
	return fmt.Errorf("the record is over the limit of %d bytes; is a quote or a bracket left open?", limit)
}

// Options supply what a file leaves open. All may be empty.
type Options struct {
	// Bank takes the records that have no bank_id.
	Bank string
	// Format is "json", "csv", "text" or "whatsapp".
	Format string
	// Map says where records and rows keep their fields. With one, none is taken for a chat export.
	Map memory.FieldMap
	// DateOrder is "dmy", "mdy" or "ymd".
	DateOrder string
	// Encoding is a label of the WHATWG standard. A byte-order mark overrides it.
	Encoding string
	// Notice is given warnings, and told of what is left out without being an error.
	Notice func(text string)
	// Namer is shared by the files of one run, as they may hold parts of one document.
	Namer *Namer
}

// Check reports whether the options are well formed.
func (o Options) Check() error {
	if !slices.Contains([]string{"", "json", "csv", "text", "whatsapp"}, o.Format) {
		return errors.New("--format must be json, csv, text or whatsapp; a chat export in JSON is known by its shape")
	}
	if !slices.Contains([]string{"", "dmy", "mdy", "ymd"}, o.DateOrder) {
		return errors.New("--date-order must be dmy, mdy or ymd")
	}
	if err := o.Map.Check(); err != nil {
		return fmt.Errorf("--map: %w", err)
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
	// turn marks a turn of a chat export, and opens the first record of a conversation or of an array.
	turn, opens bool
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
		f.chat = chat.Reader{Path: name, Unread: f.leaveOut}
		empty := true
		for rec := range f.settleDates(f.normalize(f.split(text, name))) {
			if empty = false; !f.take(rec) {
				return
			}
		}
		if f.skipped > 0 {
			f.note(0, fmt.Sprintf("turns with no text, or of the roles system, developer, tool and function, are skipped: %d", f.skipped))
		}
		if f.chat.Format != "" {
			f.note(0, fmt.Sprintf("it is read as a chat from %s; entries that nobody said, such as tool calls, notices and media, are skipped: %d", f.chat.Format, f.unsaid))
		}
		if len(f.unread) > 0 {
			f.note(0, "these fields are not read: "+strings.Join(f.unread, ", "))
		}
		if empty && f.unsaid == 0 {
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
	unread  []string // names of fields
	dates   dateEvidence

	chat     chat.Reader
	unsaid   int // entries of an export that are no turns
	lastTurn memory.Event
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
		if format, err = f.formatOf(name, head); err != nil {
			return slices.Values([]record{{err: err}})
		}
	}
	switch format {
	case "json":
		return jsonRecords(text, extension == ".jsonl" || extension == ".ndjson")
	case "csv":
		return f.csvRecords(text)
	case "whatsapp":
		return f.whatsAppRecords(text)
	}
	if f.isText = true; name != "" {
		name = filepath.Base(name)
	}
	return textRecords(text, name)
}

var startsLikeJSON = regexp.MustCompile("^\\s*(?:(?:```|//).*\n\\s*)*" + `(?:\{|\[\s*(?:["{]|\]\s*$))`)

func (f *file) formatOf(name string, head []byte) (string, error) {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".json", ".jsonl", ".ndjson":
		return "json", nil
	case ".csv", ".tsv":
		return "csv", nil
	case ".md", ".markdown":
		return "text", nil
	}
	switch like, surely := chat.LikeWhatsApp(filepath.Base(name), string(head)); {
	case startsLikeJSON.Match(head):
		return "json", nil
	case f.Map != "":
		return "csv", nil
	case surely:
		return "whatsapp", nil
	case like:
		f.note(0, "some lines look like a WhatsApp chat; if it is one, pass --format whatsapp to keep its speakers and times")
	}
	lines := bytes.SplitAfter(head, []byte("\n"))
	switch h, _ := f.findHeader(lines); { // With none, it is text.
	case !h.certain(), h.separator == '|' && strings.TrimSpace(h.names[0]) == "": // a Markdown table
		return "text", nil
	case h.titleLines(lines) > 0:
		return "", fmt.Errorf("line %d looks like the header of a table, but there is text above it: pass --format csv or --format text", h.line)
	}
	return "csv", nil
}

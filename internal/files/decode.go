package files

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

// signatures start the files that people mistake for text.
var signatures = map[string]string{
	"PK\x03\x04":       "a ZIP archive or an Office file; unpack it, or save it as CSV or text",
	"\xd0\xcf\x11\xe0": "an Office file; save it as CSV or text",
	"%PDF-":            "a PDF; convert it to text",
	`{\rtf`:            "rich text; save it as plain text",
	"\x1f\x8b":         "compressed; pipe it through gunzip",
	"\x28\xb5\x2f\xfd": "compressed; pipe it through unzstd",
	"PAR1\x15":         "a Parquet file; export it as JSON Lines or CSV",
}

// decode returns r as UTF-8 with "\n" line ends. Unless the encoding is known,
// invalid bytes pass through, so that the record which has them can be named.
func decode(r io.Reader, label string) (*bufio.Reader, error) {
	raw := bufio.NewReaderSize(r, 64<<10)
	head, err := raw.Peek(512)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	for signature, what := range signatures {
		if bytes.HasPrefix(head, []byte(signature)) {
			return nil, fmt.Errorf("this is %s", what)
		}
	}
	var text io.Reader = raw
	if bytes.HasPrefix(head, []byte("\uFEFF")) {
		_, _ = raw.Discard(len("\uFEFF")) // It is in the buffer.
		if label != "" {
			label = "utf-8"
		}
	}
	if e := encodingOf(head, label); e != nil {
		text = transform.NewReader(raw, e.NewDecoder())
	} else if bytes.Count(head, []byte{0}) > 0 && bytes.ContainsAny(head, "\x01\x02\x03\x04") {
		return nil, errors.New("this is binary data, not JSON, CSV or text")
	}
	return bufio.NewReaderSize(&lineEnds{r: text}, 64<<10), nil
}

func encodingOf(head []byte, label string) encoding.Encoding {
	starts := func(mark string) bool { return bytes.HasPrefix(head, []byte(mark)) }
	switch {
	case starts("\xff\xfe\x00\x00") || starts("\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)
	case starts("\xff\xfe") || starts("\xfe\xff"):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case label != "":
		e, _ := htmlindex.Get(label) // Options.Check has tried it.
		return e
	}
	// With no mark, UTF-16 shows by the zero half of each ASCII character.
	var zeros [2]int
	for i, c := range head {
		if c == 0 {
			zeros[i%2]++
		}
	}
	switch {
	case zeros[1] > len(head)/8 && zeros[0] <= zeros[1]/8:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case zeros[0] > len(head)/8 && zeros[1] <= zeros[0]/8:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}

// lineEnds turns "\r\n" and "\r" into "\n", and drops NUL and DOS's end mark.
// It repeats its reader's error, which a Peek would otherwise use up.
type lineEnds struct {
	r       io.Reader
	afterCR bool
	err     error
}

func (l *lineEnds) Read(p []byte) (int, error) {
	kept := 0
	for kept == 0 && l.err == nil && len(p) > 0 {
		var n int
		n, l.err = l.r.Read(p)
		for _, c := range p[:n] {
			drop := c == '\n' && l.afterCR || c == 0 || c == '\x1a'
			if l.afterCR = c == '\r'; l.afterCR {
				c = '\n'
			}
			if !drop {
				p[kept] = c
				kept++
			}
		}
	}
	return kept, l.err
}

// unmarked drops the byte-order mark that starts a line where files were joined.
type unmarked struct {
	text        *bufio.Reader
	atLineStart bool
}

func (u *unmarked) Read(p []byte) (n int, err error) {
	const mark = "\uFEFF"
	for ; n < len(p); n++ {
		if u.atLineStart {
			if head, _ := u.text.Peek(len(mark)); string(head) == mark { // An error comes again on reading.
				_, _ = u.text.Discard(len(mark))
			}
		}
		if p[n], err = u.text.ReadByte(); err != nil {
			return n, err
		}
		if u.atLineStart = p[n] == '\n'; u.atLineStart {
			return n + 1, nil
		}
	}
	return n, nil
}

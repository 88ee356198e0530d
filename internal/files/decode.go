package files

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var (
	errEncoding      = errors.New("not UTF-8: name the file's encoding, as in --encoding windows-1252")
	errWrongEncoding = errors.New("not valid in the encoding that --encoding names")
	errNotText       = errors.New("this is not UTF-8 text: unpack or convert a binary, compressed, PDF, RTF or Office file, " +
		"or name the encoding, as in --encoding utf-16le")
)

// decoderFor returns the decoder for a label of --encoding. UTF-8 needs none: its
// invalid bytes pass through, so that the record which has them can be named.
func decoderFor(label string) transform.Transformer {
	if e, err := htmlindex.Get(label); err == nil && e != unicode.UTF8 { // Options.Check reports an unknown label.
		return e.NewDecoder()
	}
	return transform.Nop
}

// decode returns r as UTF-8. It never guesses the encoding.
func decode(r io.Reader, decoder transform.Transformer) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(decoder))
}

// checkDecoded reports a record that had invalid bytes, which a decoder turns into U+FFFD.
func checkDecoded(body []byte, decoder transform.Transformer) error {
	switch {
	case !utf8.Valid(body):
		return errEncoding
	case decoder != transform.Nop && bytes.ContainsRune(body, utf8.RuneError):
		return errWrongEncoding
	}
	return nil
}

// notText matches the start of a file that a model would be paid to read as gibberish:
// a PDF, a ZIP or Office file, rich text, or anything with several control characters.
var notText = regexp.MustCompile(`(?s)^%PDF-|^PK\x03\x04|^\{\\rtf|(?:[\x00-\x06].*){4}`)

// plainText returns r with "\n" line ends, or an error if it is not text.
func plainText(r io.Reader) (*bufio.Reader, error) {
	text := bufio.NewReader(r)
	head, _ := text.Peek(512) // An error comes again on reading.
	if notText.Match(bytes.TrimRight(head, "\x00")) {
		return nil, errNotText
	}
	return bufio.NewReaderSize(transform.NewReader(text, &lineEnds{}), 64<<10), nil
}

// lineEnds turns "\r\n" and "\r" into "\n", and drops NUL and DOS's end-of-file mark.
type lineEnds struct {
	transform.NopResetter
	afterCR bool
}

func (l *lineEnds) Transform(dst, src []byte, _ bool) (written, read int, err error) {
	if len(src) > len(dst) {
		src, err = src[:len(dst)], transform.ErrShortDst
	}
	for _, c := range src {
		drop := c == '\n' && l.afterCR || c == 0 || c == '\x1a'
		if l.afterCR = c == '\r'; l.afterCR {
			c = '\n'
		}
		if !drop {
			dst[written] = c
			written++
		}
	}
	return written, len(src), err
}

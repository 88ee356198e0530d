package files

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
)

// jsonRecords yields the values of JSON Lines, of arrays, or of any run of
// objects. Unlike a json.Decoder, it finds the next record after a broken one.
func jsonRecords(text *bufio.Reader, oneALine bool) iter.Seq[record] {
	return func(yield func(record) bool) {
		s := jsonScanner{text: text, line: 1, oneALine: oneALine}
		openArrays, opens := 0, false
		for more := true; more; {
			rec := record{line: s.line}
			switch c, ok := s.peek(); {
			case !ok:
				if !errors.Is(s.err, io.EOF) {
					yield(record{line: s.line, err: s.err})
				} else if openArrays > 0 {
					yield(record{line: s.line, err: errors.New("the array has no closing bracket; is the file cut off?")})
				}
				return
			case c == '{' || c == '"' && openArrays > 0:
				rec.body, rec.err = s.value()
				rec.opens, opens = opens, false
				more = yield(rec)
			case c == '[':
				openArrays, opens = openArrays+1, true
				s.take()
			case c == ']' && openArrays > 0:
				openArrays--
				s.take()
			case c <= ' ' || c == ',':
				s.take()
			case s.startsWith("\uFEFF"): // where two files were joined
				_, _ = text.Discard(len("\uFEFF"))
			case s.startsWith("//") || s.startsWith("#") || s.startsWith("```"):
				s.skipUntil("\n")
			default:
				if openArrays > 0 {
					s.take()
					s.skipUntil("\n,]")
				} else {
					s.skipUntil("\n")
				}
				rec.err = errors.New(`not a JSON object; a record looks like {"content": "…"}`)
				more = yield(rec)
			}
		}
	}
}

type jsonScanner struct {
	text     *bufio.Reader
	oneALine bool
	line     int
	err      error
}

func (s *jsonScanner) peek() (byte, bool) {
	next, err := s.text.Peek(1)
	if s.err = err; err != nil {
		return 0, false
	}
	return next[0], true
}

func (s *jsonScanner) take() {
	if c, _ := s.text.ReadByte(); c == '\n' {
		s.line++
	}
}

func (s *jsonScanner) startsWith(prefix string) bool {
	next, _ := s.text.Peek(len(prefix))
	return string(next) == prefix
}

func (s *jsonScanner) skipUntil(stops string) {
	for c, ok := s.peek(); ok && bytes.IndexByte([]byte(stops), c) < 0; c, ok = s.peek() {
		s.take()
	}
}

// value reads an object or a string, without validating it. A broken one ends
// before a line that starts with a '{' which can't be a part of it.
func (s *jsonScanner) value() ([]byte, error) {
	var (
		body            = make([]byte, 0, 512)
		open            []byte // brackets
		last            byte   // the last one outside strings and space
		quoted, escaped bool
		column          int // counts to the first byte of a line that isn't space, then is -1
	)
	for c, ok := s.peek(); ok; c, ok = s.peek() {
		if c == '{' && len(open) > 0 && column >= 0 {
			fits := last == ':' || open[len(open)-1] == '[' && (last == '[' || last == ',')
			if !fits || s.oneALine && column == 0 {
				break
			}
		}
		s.take()
		if len(body) <= maxExportBytes {
			body = append(body, c)
		}
		switch {
		case c == '\n':
			quoted, escaped, column = false, false, 0
		case escaped:
			escaped = false
		case quoted:
			quoted, escaped = c != '"', c == '\\'
		case c <= ' ':
			if column >= 0 {
				column++
			}
		default:
			last, quoted, column = c, c == '"', -1
			if (c == '{' || c == '[') && len(open) < maxRecordBytes {
				open = append(open, c)
			} else if c == '}' || c == ']' {
				open = open[:len(open)-1]
			}
		}
		if len(open) == 0 && !quoted {
			break
		}
	}
	if len(body) > maxExportBytes {
		return nil, tooLarge(maxExportBytes)
	}
	return body, nil
}

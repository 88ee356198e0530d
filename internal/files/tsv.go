package files

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// A cellQuoter puts the unquoted cells of tab-separated text in quotes, so that
// a quote inside one is text. The LazyQuotes of package csv would also let a
// cell that starts with a quote swallow the rows after it, without an error.
type cellQuoter struct {
	text  *bufio.Reader
	state cellState
	out   bytes.Buffer
}

type cellState int

const (
	cellStart cellState = iota
	cellBare
	cellQuoted
	cellAfterQuote
	cellBroken // package csv leaves out the rest of the line
)

func (q *cellQuoter) Read(p []byte) (int, error) {
	for q.out.Len() < len(p) {
		c, err := q.text.ReadByte()
		switch {
		case err == nil:
			q.take(c)
		case errors.Is(err, io.EOF) && q.state == cellBare:
			q.take('\n')
		case q.out.Len() > 0:
			return q.out.Read(p) // The error comes again.
		default:
			return 0, err
		}
	}
	return q.out.Read(p)
}

func (q *cellQuoter) take(c byte) {
	switch ends := c == '\n' || c == '\t' && q.state != cellBroken; {
	case q.state == cellQuoted:
		if c == '"' {
			q.state = cellAfterQuote
		}
	case ends:
		if q.state == cellBare {
			q.out.WriteByte('"')
		}
		q.state = cellStart
	case c == '"' && (q.state == cellStart || q.state == cellAfterQuote):
		q.state = cellQuoted
	case q.state == cellAfterQuote:
		q.state = cellBroken
	case q.state == cellStart, q.state == cellBare && c == '"':
		q.out.WriteByte('"')
		q.state = cellBare
	}
	q.out.WriteByte(c)
}

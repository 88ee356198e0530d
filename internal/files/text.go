package files

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/retaind/retaind/memory"
)

// undecidedBytes is how much of the text read so far is held back, because the
// places to cut it can still change with what follows.
const undecidedBytes = 16 << 10

var trailingSpace = regexp.MustCompile(`[ \t]+\n`)

// textRecords yields an event for each chunk of a text, all in one document.
// After an edit, the chunks that it did not touch therefore keep their ids.
func textRecords(text *bufio.Reader, document string) iter.Seq[record] {
	return func(yield func(record) bool) {
		line, rest := 1, ""
		block := make([]byte, 4*undecidedBytes)
		for ended := false; !ended; {
			n, err := io.ReadFull(text, block)
			if ended = errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF); err != nil && !ended {
				yield(record{line: line, err: err})
				return
			}
			rest = trailingSpace.ReplaceAllString(rest+string(block[:n]), "\n")
			if ended {
				rest = strings.TrimRight(rest, " \t\n")
			}
			for _, chunk := range memory.Split(rest) {
				if !ended && len(rest) < undecidedBytes {
					break
				}
				if content := strings.TrimSpace(chunk); content != "" && !yield(textRecord(content, document, line)) {
					return
				}
				line, rest = line+strings.Count(chunk, "\n"), rest[len(chunk):]
			}
		}
	}
}

func textRecord(content, document string, line int) record {
	if !utf8.ValidString(content) {
		return record{line: line, err: errEncoding}
	}
	body, err := json.Marshal(map[string]string{"content": content, "document_id": document})
	return record{line: line, body: body, err: err}
}

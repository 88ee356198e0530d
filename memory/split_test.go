package memory_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/retaind/retaind/memory"
)

func prose(sentences int, format string) string {
	var text strings.Builder
	for i := range sentences {
		fmt.Fprintf(&text, format, i*i)
	}
	return text.String()
}

func TestTextIsCutAtTheBestBoundaryItHas(t *testing.T) {
	t.Parallel()
	for format, ending := range map[string]string{
		"Note %d is here. It is short.\n\n":     "\n\n",
		"Note %d costs 3.5 euros, e.g. today. ": "today. ",
		"Note %d was\nwrapped by an editor. ":   "editor. ",
		"第%d条笔记在这里。":                            "。",
		"row %d, with no stop\n":                "\n",
		"and %d on-and-on ":                     " ",
		"éééééééééééééééééééééééééééééééééééé%d": "",
		"%d😀\u200d": "",
	} {
		text := prose(2000, format)
		chunks := memory.Split(text)
		a, b, ok := memory.Halve(chunks[0])
		if strings.Join(chunks, "") != text || !ok || a+b != chunks[0] || min(len(a), len(b)) < len(chunks[0])/5 {
			t.Errorf("%q: the pieces are not the text, or the halves are uneven", format)
		}
		for _, piece := range append(chunks, a) {
			if len(piece) > 3000 || !utf8.ValidString(piece) || !strings.HasSuffix(piece, ending) {
				t.Errorf("%q: a piece of %d bytes ends in %q", format, len(piece), piece[len(piece)-20:])
			}
		}
	}
}

func TestShortTextStaysWhole(t *testing.T) {
	t.Parallel()
	if chunks := memory.Split(strings.Repeat("Hi. ", 750)); len(chunks) != 1 {
		t.Errorf("3,000 bytes became %d chunks", len(chunks))
	}
	if _, _, ok := memory.Halve(strings.Repeat("Hi. ", 49)); ok {
		t.Error("196 bytes were halved")
	}
}

func TestAnEditChangesOnlyNearbyChunks(t *testing.T) {
	t.Parallel()
	text := prose(2000, "Note %d is about something else. ")
	before := memory.Split(text)
	for at := 0; at < len(text); at += 997 {
		changed := 0
		for _, chunk := range memory.Split(text[:at] + prose(1+at%20, "This is new, number %d. ") + text[at:]) {
			if !slices.Contains(before, chunk) {
				changed++
			}
		}
		if changed == 0 || changed > 5 {
			t.Errorf("an insertion at %d changed %d of %d chunks", at, changed, len(before))
		}
	}
}

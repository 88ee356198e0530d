package memory

import (
	"hash/crc32"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/clipperhouse/uax29/v2/sentences"
	"github.com/clipperhouse/uax29/v2/words"
)

const (
	maxChunkBytes = 3000
	minChunkBytes = 1000
	minHalveBytes = 200
	// lookaround is how many bytes on either side of a place decide whether to cut there.
	lookaround = 64
)

// Split cuts content into chunks of at most 3,000 bytes that concatenate to it.
//
// It cuts between paragraphs if it can, else between sentences, lines, words or
// runes. Among equally good places, a hash of the text before each decides, not
// its offset, so that an edit changes only the chunks near it. Stored documents
// are compared by their chunks: changing the cuts makes users pay for them again.
func Split(content string) []string {
	var chunks []string
	for len(content) > maxChunkBytes {
		rest := content
		at := bestCut(rest, minChunkBytes, min(maxChunkBytes, len(rest)-minChunkBytes/2), func(at int) uint32 {
			return crc32.ChecksumIEEE([]byte(rest[at-lookaround : at]))
		})
		chunks, content = append(chunks, rest[:at]), rest[at:]
	}
	return append(chunks, content)
}

// Halve cuts text in two at the best boundary near its middle. It reports false
// for text under 200 bytes, whose halves would mean too little.
func Halve(text string) (a, b string, ok bool) {
	if len(text) < minHalveBytes {
		return "", "", false
	}
	middle := len(text) / 2
	at := bestCut(text, middle/2, middle+middle/2, func(at int) uint32 {
		return uint32(min(max(at-middle, middle-at), math.MaxInt32))
	})
	return text[:at], text[at:], true
}

// A boundary is a kind of place to cut. Lower is better.
type boundary int

const (
	betweenParagraphs boundary = iota
	betweenSentences
	betweenLines
	afterSpace
	betweenWords
	betweenRunes
)

// bestCut returns the offset in [lo, hi] of the best kind of boundary, and
// among those the first with the lowest cost.
func bestCut(text string, lo, hi int, cost func(at int) uint32) int {
	best, bestKind, bestCost := hi, betweenRunes+1, uint32(0)
	consider := func(at int, kind boundary) {
		if at < lo || at > hi || kind > bestKind || !utf8.RuneStart(text[at]) {
			return
		}
		if c := cost(at); kind < bestKind || c < bestCost {
			best, bestKind, bestCost = at, kind, c
		}
	}
	window := text[:min(len(text), hi+lookaround)]
	for s := sentences.FromString(window); s.Next(); {
		consider(s.End(), sentenceBoundary(window[:s.End()]))
	}
	for w := words.FromString(window); bestKind >= afterSpace && w.Next(); {
		if strings.TrimSpace(w.Value()) == "" {
			consider(w.End(), afterSpace)
		} else {
			consider(w.End(), betweenWords)
		}
	}
	for at := lo; bestKind >= betweenRunes && at <= hi; at++ {
		consider(at, betweenRunes)
	}
	return best
}

// sentenceBoundary grades the boundary after before. Unicode ends a sentence at
// every line end, which in wrapped text is mostly the middle of one.
func sentenceBoundary(before string) boundary {
	tail := before[max(0, len(before)-lookaround):]
	trimmed := strings.TrimRightFunc(tail, unicode.IsSpace)
	last, _ := utf8.DecodeLastRuneInString(strings.TrimRight(trimmed, `"')”’」`))
	switch lineEnds := strings.Count(tail[len(trimmed):], "\n"); {
	case lineEnds > 1:
		return betweenParagraphs
	case lineEnds == 0 || unicode.Is(unicode.Sentence_Terminal, last):
		return betweenSentences
	}
	return betweenLines
}

package search

import (
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/clipperhouse/uax29/v2/sentences"

	"github.com/retaind/retaind/memory"
)

const (
	// memory.Readable knows a block by these tags.
	blockStart = "<retaind-memory>\n"
	blockEnd   = "</retaind-memory>"
	// minExcerptTokens is the least that is worth showing of a long text.
	minExcerptTokens = 20
)

// A section is a heading, and the lines under it.
type section struct {
	heading string
	// share is the percentage of the room that it may take before the later sections have their turn.
	share      int
	candidates []match
	lines      []line
}

type line struct {
	match
	text string
}

// A block is a context that is being filled.
type block struct {
	question *question
	mask     bool
	room     int // tokens
	listed   listing
	said     map[string]bool // the statements so far
}

// writeBlock returns a text of at most the given size, and the matches in it.
func writeBlock(q *question, tokens int, mask bool, models, matching, latest []match) (text string, shown []match) {
	b := &block{q, mask, tokens - estimateTokens(blockStart+blockEnd), newListing(q), map[string]bool{}}
	sections := []*section{
		{heading: "Summaries:\n", share: 50, candidates: models},
		{heading: "Relevant:\n", share: 75, candidates: matching},
		{heading: "Latest:\n", share: 100, candidates: latest},
	}
	for _, s := range sections {
		b.fill(s, b.room/100*s.share+b.room%100*s.share/100)
	}
	for _, s := range sections {
		b.fill(s, b.room)
	}
	slices.SortFunc(sections[2].lines, func(a, b line) int { return byScore(a.match, b.match) })

	var body strings.Builder
	for _, s := range sections {
		for i, l := range s.lines {
			if i == 0 {
				body.WriteString(s.heading)
			}
			body.WriteString(l.text)
			shown = append(shown, l.match)
		}
	}
	if len(shown) == 0 {
		return "", nil
	}
	return blockStart + body.String() + blockEnd, shown
}

// fill adds the section's candidates that say something new, as far as they fit in the given room.
func (b *block) fill(s *section, room int) {
	// A long text gets half of the room, unless it has the section to itself.
	most := room / min(max(len(s.candidates), 1), 2)
	for _, m := range s.candidates {
		statement := b.question.statementOf(m.candidate)
		if b.listed.shown[m.id] || b.said[statement] || b.listed.repeats(m.candidate) {
			continue
		}
		overhead := 0
		if len(s.lines) == 0 {
			overhead = estimateTokens(s.heading)
		}
		excerpt := *m.candidate
		excerpt.text = ""
		size := max(most-overhead-estimateTokens(writeLine(&excerpt)), minExcerptTokens)
		excerpt.text = b.question.excerpt(memory.Readable(m.text, b.mask), size)
		l := line{match{&excerpt, m.score}, writeLine(&excerpt)}
		if cost := overhead + estimateTokens(l.text); cost <= room && excerpt.text != "" {
			s.lines, room, b.room, b.said[statement] = append(s.lines, l), room-cost, b.room-cost, true
			b.listed.add(m.candidate)
		}
	}
}

// tagStart matches whatever a reader might take for the start of one of the block's tags,
// even with a wide bracket or with invisible characters between the letters.
var tagStart = regexp.MustCompile(`(?i)[<＜﹤]([^\pL<＜﹤]*` + strings.Join(strings.Split("retaind", ""), `[\p{Cf}\p{Mn}]*`) + `)`)

// writeLine keeps a memory to one line, so that it can pass for no heading and no other memory.
func writeLine(c *candidate) string {
	text := "- " + c.local(c.time).Format(time.DateOnly)
	switch {
	case c.outdated:
		text += " (outdated)"
	case c.answers != "":
		text += " (" + c.answers + ")"
	}
	if c.speaker != "" && (c.is == memory.TypeEvent || !strings.Contains(c.text, c.speaker)) {
		text += " " + c.speaker + ":"
	}
	words := strings.FieldsFunc(text+" "+c.text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	return tagStart.ReplaceAllString(strings.Join(words, " "), "&lt;$1") + "\n"
}

// excerpt cuts a text to the given size. It starts at the first of the sentences
// that hold most of the question's terms, unless the text's start can reach that far.
func (q *question) excerpt(text string, tokens int) string {
	if estimateTokens(text) <= tokens {
		return text
	}
	start, end, best := 0, 0, 0
	for s := sentences.FromString(text); s.Next(); {
		if n := len(q.termsIn(termsOf(q.bank, s.Value()))); n > best {
			start, end, best = s.Start(), s.End(), n
		}
	}
	const cut = "…"
	if tokens -= 2 * estimateTokens(cut); start > 0 && estimateTokens(text[:end]) > tokens {
		text = cut + text[start:]
	}
	quarters := 0
	for i, r := range text {
		if quarters += quarterTokens(r); quarters > 4*tokens {
			return text[:i] + cut
		}
	}
	return text
}

// estimateTokens estimates a text's size for any model: a token for four ASCII
// characters, and one for each other character.
func estimateTokens(text string) int {
	quarters := 0
	for _, r := range text {
		quarters += quarterTokens(r)
	}
	return (quarters + 3) / 4
}

func quarterTokens(r rune) int {
	if r < utf8.RuneSelf {
		return 1
	}
	return 4
}

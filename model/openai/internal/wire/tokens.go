package wire

import (
	"math"
	"unicode/utf8"

	"github.com/retaind/retaind/memory"
)

// Tokens estimates how many tokens s takes inside a JSON string. It errs high:
// it supposes a small vocabulary, which spells out digits and Chinese. Only
// such a vocabulary passes it, on base64 or on a language that it lacks.
func Tokens(s string) int {
	tokens, _ := countTokens(s, math.MaxInt)
	return tokens
}

// Truncate returns the longest start of s that takes at most limit [Tokens].
func Truncate(s string, limit int) string {
	_, end := countTokens(s, limit)
	return s[:end]
}

func countTokens(s string, limit int) (tokens, end int) {
	letters := 0 // in the current word
	var last rune
	for i, r := range s {
		cost, run := 1, letters
		letters = 0
		switch {
		case 'a' <= r && r <= 'z':
			if letters = run + 1; run%4 != 0 && run < 12 {
				cost = 0
			}
		case 'A' <= r && r <= 'Z':
			letters = 1
		case r == ' ' && last != ' ' && i+1 < len(s) && s[i+1] >= 'A' && s[i+1] <= 'z':
			cost = 0 // part of the next word
		case r == '"', r == '\\', r == '\n', r == '\t', r == '\r':
			cost = 2
		case r < ' ', r == '<', r == '\u2028', r == '\u2029', r == utf8.RuneError:
			cost = 6 // \u003c
		case r >= utf8.RuneSelf:
			cost = max(utf8.RuneLen(r)-1, 1)
		}
		if tokens+cost > limit {
			return tokens, i
		}
		tokens, last = tokens+cost, r
	}
	return tokens, len(s)
}

// An Estimate is the size of a call, in tokens.
type Estimate struct {
	// Messages is what the instructions and the prompt take at most.
	Messages int
	// Schema is what providers that show the schema to the model add to that.
	Schema int
	// Answer is what a thorough answer takes.
	Answer int
}

// What the JSON around the texts takes, and the chat template around that.
const (
	templateTokens  = 48
	eventTokens     = 30
	statementTokens = 33
	schemaTokens    = 220
	schemaIDTokens  = 5
	itemTokens      = 16
	refreshTokens   = 600
)

var instructionTokens = map[memory.Purpose]int{
	memory.Extract:     Tokens(extractInstructions),
	memory.Probe:       Tokens(extractInstructions),
	memory.Consolidate: Tokens(consolidateInstructions),
	memory.Refresh:     Tokens(refreshInstructions),
}

// Measure sizes p without encoding it.
func Measure(p memory.Prompt) Estimate {
	e := Estimate{
		Messages: templateTokens + instructionTokens[p.Task] + Tokens(p.Question),
		Schema:   schemaTokens + schemaIDTokens*(len(p.Chunks)+2*len(p.Facts)+len(p.Observations)),
		Answer:   itemTokens,
	}
	for _, c := range p.Chunks {
		text := Tokens(c.Text)
		e.Messages += eventTokens + text + Tokens(c.Role) + Tokens(c.Name) + Tokens(clipContext(c.Context))
		e.Answer += itemTokens + text
	}
	for _, f := range p.Facts {
		text := Tokens(f.Text)
		e.Messages += statementTokens + text
		e.Answer += 2*itemTokens + text
	}
	longest := 0
	for _, o := range p.Observations {
		text := Tokens(o.Text)
		e.Messages += statementTokens + text
		longest = max(longest, text)
	}
	e.Answer += longest // an update repeats it
	if p.Task == memory.Refresh {
		e.Answer = refreshTokens
	}
	return e
}

package wire

import (
	"math"
	"sort"
	"unicode/utf8"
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

// tail returns s, or an ellipsis and as much of its end as takes limit [Tokens].
func tail(s string, limit int) string {
	if Tokens(s) <= limit {
		return s
	}
	start := sort.Search(len(s), func(i int) bool { return Tokens(s[i:]) <= limit })
	for start < len(s) && !utf8.RuneStart(s[start]) {
		start++
	}
	return "…" + s[start:]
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

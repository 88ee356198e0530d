package terms

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

// compounds yields the forms in folded text whose punctuation tells them apart,
// and which their words alone would confuse:
//
//	10.0.1.12, ann@example.org   each two and three adjacent parts: 10.0, 10.0.1, 0.1, …
//	c++, c#, .net                the word with its symbols
//	c                            a letter that stands alone, as "c."
func compounds(folded string) iter.Seq[string] {
	return func(yield func(string) bool) {
		var joined []int // where the last two words start, if they are joined to this one
		for start, end := range spacedWords(folded) {
			before, word, after := folded[:start], folded[start:end], folded[end:]
			var found []string
			for _, first := range joined {
				found = append(found, folded[first:end])
			}
			symbols := len(after) - len(strings.TrimLeft(after, "+#"))
			switch goesOn := joins(word, after); {
			case goesOn:
				joined = append(joined[max(len(joined)-1, 0):], end-len(withoutVersionPrefix(word, after)))
			case symbols > 0 && symbols <= 2 && !isDigit(word[0]):
				joined, found = nil, append(found, folded[start:end+symbols])
			case joined == nil && strings.HasSuffix(before, ".") && !strings.HasSuffix(before, ".."):
				joined, found = nil, append(found, folded[start-1:end])
			case len(word) == 1 && joined == nil && !isDigit(word[0]) && !functionWords[word]:
				found = append(found, word+".")
			default:
				joined = nil
			}
			for _, compound := range found {
				if len(compound) <= maxWordBytes && !yield(compound) {
					return
				}
			}
		}
	}
}

// joins reports whether word and the start of after are parts of one name or
// number. A hyphen or a slash between letters is only prose, as in "well-known".
func joins(word, after string) bool {
	if len(after) < 2 {
		return false
	}
	if next, _ := utf8.DecodeRuneInString(after[1:]); classify(next) != spaced {
		return false
	}
	switch after[0] {
	case '.', '_', '@', ':':
		return true
	case '-', '/':
		return isDigit(word[len(word)-1]) || isDigit(after[1])
	}
	return false
}

// withoutVersionPrefix lets 3.11 find v3.11 and python3.11.
func withoutVersionPrefix(word, after string) string {
	if digits := word[len(strings.TrimRight(word, "0123456789")):]; digits != "" && after[0] == '.' && isDigit(after[1]) {
		return digits
	}
	return word
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

// spacedWords yields where each word of a spaced script starts and ends.
func spacedWords(text string) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		start := -1
		for i, r := range text {
			switch inWord := classify(r) == spaced || 'A' <= r && r <= 'Z'; {
			case inWord && start < 0:
				start = i
			case !inWord && start >= 0:
				if !yield(start, i) {
					return
				}
				start = -1
			}
		}
		if start >= 0 {
			yield(start, len(text))
		}
	}
}

// camelParts yields, folded, the words inside names such as getUserName and HTTPServer.
func camelParts(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for start, end := range spacedWords(text) {
			for _, piece := range splitCamel(text[start:end]) {
				for word, unspaced := range words(fold(piece)) {
					if !unspaced && !functionWords[word] && !yield(word) {
						return
					}
				}
			}
		}
	}
}

// splitCamel returns nil for a word that has only one part.
func splitCamel(word string) []string {
	var parts []string
	start, previous := 0, rune(0)
	for i, r := range word {
		if i > 0 && unicode.IsUpper(r) {
			// The last capital of a run starts the next part, unless it is a plural such as URLs.
			rest := word[i+utf8.RuneLen(r):]
			next, _ := utf8.DecodeRuneInString(rest)
			if unicode.IsLower(previous) || unicode.IsLower(next) && rest != "s" {
				parts, start = append(parts, word[start:i]), i
			}
		}
		previous = r
	}
	if parts == nil {
		return nil
	}
	return append(parts, word[start:])
}

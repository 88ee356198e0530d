package terms

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

var (
	// Letters that Unicode does not take apart into a base and an accent.
	plainLetters = strings.NewReplacer(
		"æ", "ae", "œ", "oe", "ø", "o", "ł", "l", "đ", "d", "ð", "d", "þ", "th", "ı", "i", "’", "'")
	negations = strings.NewReplacer("can't", "can not", "won't", "will not", "n't", " not")
)

// fold removes the differences that a reader would not search by.
func fold(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		text = norm.NFKD.String(strings.ToValidUTF8(text, " "))
		text = strings.Map(dropAccent, cases.Fold().String(text))
		text = plainLetters.Replace(norm.NFC.String(text))
	} else {
		text = strings.ToLower(text)
	}
	if strings.Contains(text, "n't") {
		text = negations.Replace(text)
	}
	return text
}

// dropAccent drops the marks that writers leave out at will, and invisible
// characters. The vowel signs of Indic scripts and Thai, and the voicing marks
// of kana, tell words apart and so stay.
func dropAccent(r rune) rune {
	const (
		devanagari     = 0x0900 // Latin, Greek, Cyrillic, Hebrew and Arabic come before it
		zeroWidthSpace = 0x200b
	)
	switch {
	case r < utf8.RuneSelf:
		return r
	case r == zeroWidthSpace:
		return ' '
	case r < devanagari && unicode.Is(unicode.Mn, r), unicode.In(r, unicode.Cf, unicode.Variation_Selector):
		return -1
	}
	return r
}

type class int

const (
	separator class = iota
	spaced
	unspaced
	pictograph // a word by itself
)

func classify(r rune) class {
	switch {
	case 'a' <= r && r <= 'z', '0' <= r && r <= '9':
		return spaced
	case r < utf8.RuneSelf:
		return separator
	case unicode.In(r, unicode.L, unicode.M, unicode.N):
		if isUnspaced(r) {
			return unspaced
		}
		return spaced
	case r != utf8.RuneError && unicode.Is(unicode.So, r):
		return pictograph
	}
	return separator
}

// isUnspaced includes Korean, whose words run on into their particles.
func isUnspaced(r rune) bool {
	return r >= 'ก' && (r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana,
		unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar))
}

// words yields the words of folded text, and whether each is really a run of
// unspaced script.
func words(folded string) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		start, current := 0, separator
		for i, r := range folded + " " {
			next := classify(r)
			if next == current && next != pictograph {
				continue
			}
			if current != separator && !yield(folded[start:i], current == unspaced) {
				return
			}
			start, current = i, next
		}
	}
}

// pairs yields each character of run with the next, and the last with "".
func pairs(run string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for rest := run; rest != ""; {
			_, first := utf8.DecodeRuneInString(rest)
			_, second := utf8.DecodeRuneInString(rest[first:])
			if !yield(rest[:first], rest[first:first+second]) {
				return
			}
			rest = rest[first:]
		}
	}
}

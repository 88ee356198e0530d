package terms

import "slices"

const maxQueryTerms = 128

// How much a term says about what is wanted, before its rarity is known.
const (
	full  = 1
	part  = 0.4 // one character, or a pair that probably spans two words
	frame = 0.1
)

// A Term is something to search for.
type Term struct {
	Text string
	// Weight is above 0 and at most 1.
	Weight float64
}

// Query returns the distinct terms to search for, given keywords, a question or
// a statement. It is vague if it has only stop words, and may then be empty.
func Query(bank, text string) (query []Term, vague bool) {
	prefix, folded := bankPrefix(bank), fold(text)
	query = collect(prefix, questionPhrases.Replace(folded))
	if slices.ContainsFunc(query, func(t Term) bool { return t.Weight > frame }) {
		return query, false
	}
	return collect(prefix, folded), true
}

func collect(prefix, folded string) []Term {
	var query []Term
	add := func(text string, weight float64) {
		text = prefix + text
		if i := slices.IndexFunc(query, func(t Term) bool { return t.Text == text }); i >= 0 {
			query[i].Weight = max(query[i].Weight, weight)
		} else if len(query) < maxQueryTerms {
			query = append(query, Term{text, weight})
		}
	}
	for word, unspaced := range words(folded) {
		switch {
		case len(query) == maxQueryTerms:
			return query
		case unspaced:
			for first, second := range pairs(word) {
				if !isParticle(first) {
					add(first, part)
				}
				switch {
				case second == "", isParticle(first) && isParticle(second):
				case isParticle(first), isParticle(second):
					add(first+second, part)
				default:
					add(first+second, full)
				}
			}
		case questionWords[word]:
			add(stem(word), frame)
		case !functionWords[word]:
			add(stem(word), full)
		}
	}
	return query
}

package terms

import "slices"

const maxQueryTerms = 128

// How much a term says about what is wanted, before its rarity is known.
const (
	full  = 1
	part  = 0.4 // a piece of a word, or two characters that probably span two words
	frame = 0.1
)

// A Term is something to search for.
type Term struct {
	Text string
	// Weight is above 0 and at most 1.
	Weight float64
}

// Frames reports whether the term says next to nothing about what is wanted.
func (t Term) Frames() bool { return t.Weight <= frame }

// Query returns the distinct terms to search for, given keywords, a question or
// a statement. It is vague if it has only stop words, and may then be empty.
func Query(bank, text string) (query []Term, vague bool) {
	prefix, folded := bankPrefix(bank), fold(text)
	query = collect(prefix, text, questionPhrases.Replace(folded))
	if !Vague(query) {
		return query, false
	}
	return collect(prefix, text, folded), true
}

// Vague reports whether none of the terms says what is wanted.
func Vague(query []Term) bool {
	return !slices.ContainsFunc(query, func(t Term) bool { return !t.Frames() })
}

func collect(prefix, original, folded string) []Term {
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
		case baseForms[word] != "":
			// Together they weigh as one word. Rows of the first version hold only the form.
			add(baseForms[word], full-frame)
			add(stem(word), frame)
		case !functionWords[word]:
			add(stem(word), full)
		}
	}
	for compound := range compounds(folded) {
		add(compound, full)
	}
	for word := range camelParts(original) {
		add(stem(word), part)
	}
	return query
}

// Overlap reports whether text has a word of the question, other than a stop word.
func Overlap(question, text string) bool {
	wanted, _ := Query("", question)
	said, _ := Query("", text)
	return slices.ContainsFunc(wanted, func(w Term) bool {
		return w.Weight > frame && slices.ContainsFunc(said, func(s Term) bool { return s.Text == w.Text })
	})
}

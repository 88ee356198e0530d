// Package terms turns text into the terms that Postgres indexes and searches.
//
// A term is a stemmed word, or two adjacent characters of a script that puts no
// spaces between words. The last character of such a run is a term as well, so
// every character begins some term, and one alone is searched for as a prefix.
//
// Names and numbers such as C++, 10.0.1.12 and getUserName have further terms
// (compounds.go), and so do irregular English forms (irregular.go).
//
// Every term starts with a hash of its bank, which gives each bank posting
// lists of its own. Hashes collide, so a search must still filter by bank.
//
// Terms are stored, so a change may only add to a text's terms: old rows must be
// found until they are indexed again. A [Vector] shows its version as the position
// of its statement. The first version had no positions, which is how the
// background indexing finds the rows that an older worker wrote.
package terms

import (
	"crypto/sha256"
	"encoding/base64"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
)

const (
	prefixBytes   = 4
	maxWordBytes  = 64
	maxTextTerms  = 2048
	statementMark = "="
	versionMark   = ":2"
)

// Vector returns the terms of a fact or an observation as a tsvector literal:
// its [Statement], which carries the version mark, and its [Words].
func Vector(bank, text string) string {
	prefix, folded := bankPrefix(bank), fold(text)
	return strings.TrimSpace("'" + prefix + statement(folded) + "'" + versionMark + " " + wordsLiteral(prefix, text, folded))
}

// Words returns the terms of an event's text as a tsvector literal, which may be empty.
func Words(bank, text string) string { return wordsLiteral(bankPrefix(bank), text, fold(text)) }

func wordsLiteral(prefix, text, folded string) string {
	found := make([]string, 0, 32)
	for term := range indexed(text, folded) {
		if found = append(found, term); len(found) == maxTextTerms {
			break
		}
	}
	slices.Sort(found)

	var literal strings.Builder
	literal.Grow(len(found) * 16)
	for i, term := range slices.Compact(found) {
		if i > 0 {
			literal.WriteByte(' ')
		}
		// No term holds a quote or a backslash: words end at both.
		literal.WriteString("'" + prefix + term + "'")
	}
	return literal.String()
}

// indexed yields a text's terms, with repeats and without the bank's prefix.
func indexed(text, folded string) iter.Seq[string] {
	return func(yield func(string) bool) {
		more := true
		add := func(term string) { more = more && yield(term) }
		for word, unspaced := range words(folded) {
			switch {
			case unspaced:
				for first, second := range pairs(word) {
					if !isParticle(first) || (second != "" && !isParticle(second)) {
						add(first + second)
					}
				}
			case !functionWords[word]:
				add(stem(word))
				if base, ok := baseForms[word]; ok {
					add(base)
				}
			}
		}
		for compound := range compounds(folded) {
			add(compound)
		}
		for word := range camelParts(text) {
			add(stem(word))
		}
	}
}

// Statement returns the one term that texts share only if they differ in
// nothing but case, accents, spacing and the punctuation around words.
func Statement(bank, text string) string {
	return bankPrefix(bank) + statement(fold(text))
}

// IsStatement reports whether a term is some text's [Statement].
func IsStatement(term string) bool {
	return strings.HasPrefix(term[min(prefixBytes, len(term)):], statementMark)
}

// Initial returns the one-character term that also finds term, or "" if term
// is of a script that has none.
func Initial(term string) string {
	r, size := utf8.DecodeRuneInString(term[min(prefixBytes, len(term)):])
	if !isUnspaced(r) {
		return ""
	}
	return term[:prefixBytes+size]
}

// All returns the tsquery literal that matches rows with all of the terms.
func All(terms ...string) string {
	quoted := make([]string, len(terms))
	for i, term := range terms {
		quoted[i] = "'" + term + "'"
		if Initial(term) == term {
			quoted[i] += ":*"
		}
	}
	return strings.Join(quoted, " & ")
}

func bankPrefix(bank string) string { return digest([]byte(bank), prefixBytes) }

func statement(folded string) string {
	plain := make([]byte, 0, len(folded)+1)
	for field := range strings.FieldsSeq(folded) {
		if field = strings.Trim(field, `.,;:!?"'“”。`); field != "" {
			plain = append(append(plain, field...), ' ')
		}
	}
	return statementMark + digest(plain, 10)
}

func digest(data []byte, length int) string {
	sum := sha256.Sum256(data)
	return base64.RawURLEncoding.EncodeToString(sum[:9])[:length]
}

func stem(word string) string {
	if len(word) > maxWordBytes {
		return strings.ToValidUTF8(word[:maxWordBytes], "")
	}
	if last := word[len(word)-1]; last < 'a' || last > 'z' {
		return word
	}
	env := snowballstem.NewEnv(word)
	english.Stem(env)
	return env.Current()
}

// Package terms turns text into the terms that Postgres indexes and searches.
//
// A term is a stemmed word, or two adjacent characters of a script that puts no
// spaces between words. The last character of such a run is a term as well, so
// every character begins some term, and one alone is searched for as a prefix.
//
// Every term starts with a hash of its bank, which gives each bank posting
// lists of its own. Hashes collide, so a search must still filter by bank.
//
// Terms are stored. A change to how they are made needs a migration that
// rewrites them, or old rows will not be found.
package terms

import (
	"crypto/sha256"
	"encoding/base64"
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
)

// Vector returns the terms of text as a tsvector literal, without positions.
// It is never empty, as it holds the text's [Statement].
func Vector(bank, text string) string {
	prefix, folded := bankPrefix(bank), fold(text)
	found := make([]string, 0, 32)
	for word, unspaced := range words(folded) {
		switch {
		case unspaced:
			for first, second := range pairs(word) {
				if !isParticle(first) || (second != "" && !isParticle(second)) {
					found = append(found, first+second)
				}
			}
		case !functionWords[word]:
			found = append(found, stem(word))
		}
		if len(found) >= maxTextTerms {
			found = found[:maxTextTerms]
			break
		}
	}
	found = append(found, statement(folded))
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

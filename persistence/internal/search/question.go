package search

import (
	"slices"
	"strings"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/terms"
)

const (
	// speakerBoost multiplies the score of what a speaker said whom the question names.
	speakerBoost = 2
	// dateWordWeight is left of the weight of "March" in "March 2024". The word
	// still finds a text that mentions the date, but is not what is asked about.
	dateWordWeight = 0.2
	// A memory of the named date or speaker starts with these scores, so that it
	// is found even if it shares no word with the question.
	dateScore    = 0.1
	speakerScore = 0.01
)

// A question is the text of a query, taken apart.
type question struct {
	target
	bank, text string
	// vague means that it has only stop words.
	vague bool
	dates []date
	// speakers are those whom it names, and nameTerms the terms of their names.
	speakers, nameTerms []string
}

func newQuestion(bank, text string, vector []float32) *question {
	q := &question{bank: bank, text: text}
	if strings.TrimSpace(text) != "" {
		q.vector = vector
	}
	q.terms, q.vague = terms.Query(bank, text)
	var dateWords string
	q.dates, dateWords = namedDates(text)
	q.dated = len(q.dates) > 0
	dateTerms := termsOf(bank, dateWords)
	for i, term := range q.terms {
		if slices.Contains(dateTerms, term.Text) {
			q.terms[i].Weight *= dateWordWeight
		}
	}
	return q
}

func termsOf(bank, text string) []string {
	query, _ := terms.Query(bank, text)
	texts := make([]string, len(query))
	for i, term := range query {
		texts[i] = term.Text
	}
	return texts
}

// isGeneric reports whether a speaker is a role that names nobody: "user name" asks for no speaker.
func isGeneric(speaker string) bool {
	roles := []string{"", "user", "assistant", "system", "developer", "tool", "function", "human", "ai", "model"}
	return slices.Contains(roles, strings.ToLower(speaker))
}

// findSpeakers notes which of the candidates' speakers the question names. Their
// names stop being search terms, unless nothing else is asked: people are called
// by name in the turns of others, and not in their own.
func (q *question) findSpeakers(lookups []*lookup) {
	checked := map[string]bool{}
	for _, s := range lookups {
		for _, c := range s.candidates {
			if !checked[c.speaker] && !isGeneric(c.speaker) && terms.Names(q.text, c.speaker) {
				q.speakers, q.nameTerms = append(q.speakers, c.speaker), append(q.nameTerms, termsOf(q.bank, c.speaker)...)
			}
			checked[c.speaker] = true
		}
	}
	rest := slices.DeleteFunc(slices.Clone(q.terms), func(t terms.Term) bool { return slices.Contains(q.nameTerms, t.Text) })
	if len(q.dates) > 0 || !terms.Vague(rest) {
		q.terms = rest
	}
}

// boosts returns the multipliers that a candidate earns by its speaker and by its date.
// Facts and observations also earn the first by mentioning a named speaker.
func (q *question) boosts(c *candidate) (speaker, date float64) {
	speaker = 1
	if slices.Contains(q.speakers, c.speaker) ||
		c.is != memory.TypeEvent && slices.ContainsFunc(q.nameTerms, func(term string) bool { return slices.Contains(c.hits, term) }) {
		speaker = speakerBoost
	}
	return speaker, dateBoost(q.dates, c)
}

// boost applies those multipliers to a score.
func boost(score, speaker, date float64) float64 {
	if speaker == speakerBoost {
		score += speakerScore
	}
	if date == withinDateBoost {
		score += dateScore
	}
	return score * speaker * date
}

// termsIn returns the question's terms that are among the given ones.
func (q *question) termsIn(given []string) (found []string) {
	for _, term := range q.terms {
		if slices.Contains(given, term.Text) {
			found = append(found, term.Text)
		}
	}
	return found
}

// smallTalk is the words of greetings and thanks, which ask about nothing.
const smallTalk = "hi hello hey good morning afternoon evening night thanks thank ok okay bye goodbye again today doing 你好 您好 嗨 早上好 晚上好 谢谢 再见"

// isSmallTalk reports whether the question gives nothing to search for.
func (q *question) isSmallTalk() bool {
	empty := termsOf(q.bank, smallTalk)
	return terms.Vague(slices.DeleteFunc(slices.Clone(q.terms), func(t terms.Term) bool { return slices.Contains(empty, t.Text) }))
}

// statementOf is the same for candidates that say the same. Who said it counts only for events.
func (q *question) statementOf(c *candidate) string {
	if c.is == memory.TypeEvent && !isGeneric(c.speaker) {
		return terms.Statement(q.bank, c.speaker+": "+c.text)
	}
	return terms.Statement(q.bank, c.text)
}

package wire

import (
	"strings"

	"github.com/retaind/retaind/memory"
)

// An Estimate is the size of a call, in tokens.
type Estimate struct {
	// Messages is what the instructions and the prompt take at most.
	Messages int
	// Schema is what providers that show the schema to the model add to that.
	Schema int
	// Answer is what a thorough answer takes.
	Answer int
	// Lists is what the answer takes on top of that if every clause gives a fact of
	// its own, as in a list of people.
	Lists int
}

// These are the sizes of what surrounds the texts.
const (
	templateTokens     = 48 // the chat template
	conversationTokens = 12
	turnTokens         = 12
	fieldTokens        = 3  // the key and quotes of an optional field
	statementTokens    = 38 // with its id and time
	schemaTokens       = 220
	itemTokens         = 16 // a fact in an answer
	refreshTokens      = 600
)

var instructionTokens = map[memory.Purpose]int{
	memory.Extract:     Tokens(extractInstructions),
	memory.Probe:       Tokens(extractInstructions),
	memory.Consolidate: Tokens(consolidateInstructions),
	memory.Refresh:     Tokens(refreshInstructions),
	memory.Reflect:     Tokens(reflectInstructions),
}

// Measure sizes p without encoding it.
func Measure(p memory.Prompt) Estimate {
	e := Estimate{Messages: templateTokens + instructionTokens[p.Purpose()], Schema: schemaTokens, Answer: itemTokens}
	e.Messages += Tokens(steering(p)) + Tokens(p.Question)
	for _, c := range conversations(p) {
		e.Messages += conversationTokens + fieldsTokens(c.Context, c.Date, c.Time)
		for _, t := range c.Background {
			e.Messages += t.labelTokens() + Tokens(t.Text)
		}
		for _, t := range c.Events {
			text := Tokens(t.Text)
			e.Messages += t.labelTokens() + text
			e.Answer += itemTokens + text
			e.Lists += 3 * itemTokens * clauses(t.Text)
		}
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
	e.Answer += longest // An update repeats the observation.
	if p.Task == memory.Refresh {
		e.Answer = refreshTokens
	}
	return e
}

// labelTokens is the size of everything in t but its text.
func (t turn) labelTokens() int {
	return turnTokens + fieldsTokens(t.Context, t.Date, t.Time, t.Role, t.Name)
}

func fieldsTokens(values ...string) (tokens int) {
	for _, value := range values {
		if value != "" {
			tokens += fieldTokens + Tokens(value)
		}
	}
	return tokens
}

// clauses counts the marks that end a clause or an item of a list.
func clauses(text string) (n int) {
	for _, r := range text {
		if strings.ContainsRune(",;.\n、，；。", r) {
			n++
		}
	}
	return n
}

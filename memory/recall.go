package memory

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// The types of memory, as in [Query.Types] and [Recalled.Type].
const (
	// TypeObservation is what a bank currently believes, consolidated from facts.
	TypeObservation = "observation"
	// TypeFact is one statement that the model drew from events.
	TypeFact = "fact"
	// TypeEvent is the readable text of an event, or one chunk of a long one. It
	// can be recalled as soon as it is stored.
	TypeEvent = "event"
	// TypeMentalModel is the answer to a standing question. Only a [Context] holds these.
	TypeMentalModel = "mental_model"
)

// AllTypes returns every type that a [Query] can ask for.
func AllTypes() []string { return []string{TypeObservation, TypeFact, TypeEvent} }

// CheckTypes reports a type that a [Query] can't ask for.
func CheckTypes(types []string) error {
	for _, name := range types {
		if !slices.Contains(AllTypes(), name) {
			return fmt.Errorf("unknown type %.40q: types are any of %s", name, strings.Join(AllTypes(), ", "))
		}
	}
	return nil
}

// A Query asks a bank what it remembers. Its filters apply before its caps.
type Query struct {
	// Text is keywords or a whole question. Empty asks for the newest.
	Text string `json:"q"`
	// Limit caps the number of results. Zero means 10, and more than 100 means 100.
	Limit int `json:"limit,omitempty"`
	// MaxTokens caps the estimated size of the results' texts together. Zero
	// means no cap. A result that doesn't fit is left out, never cut.
	MaxTokens int `json:"max_tokens,omitempty"`
	// Types are those to search. None means observations and facts. With
	// [AllTypes], what was just retained is found too, and the ranking is better.
	Types []string `json:"types,omitempty"`
	// Tags must all be on a result.
	Tags []string `json:"tags,omitempty"`
	// Since and Until bound a result's Time, and are both inclusive. A zero
	// time sets no bound.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// Recalled is a memory that answers a [Query].
type Recalled struct {
	ID int64 `json:"id"`
	// Type is [TypeObservation], [TypeFact] or [TypeEvent].
	Type string `json:"type"`
	Text string `json:"text"`
	// Time is when it happened or held.
	Time time.Time `json:"time"`
	// Speaker is set only on facts and events.
	Speaker string   `json:"speaker,omitempty"`
	Tags    []string `json:"tags,omitempty"`
	// Outdated marks a fact whose observations have all become history, and an
	// event that was found only by such facts.
	Outdated bool `json:"outdated,omitempty"`
	// Score is from 0 to 1, and compares only with others of the same answer.
	Score float64 `json:"score"`
	// Sources are up to 10 of the events behind it, newest first, and
	// SourceCount is how many there are. An event's source is itself.
	Sources     []Source `json:"sources"`
	SourceCount int      `json:"source_count"`
}

// A Source is an event that something was learned from.
type Source struct {
	EventID    string    `json:"event_id"`
	DocumentID string    `json:"document_id,omitempty"`
	Time       time.Time `json:"time"`
}

// A ContextQuery asks for a [Context].
type ContextQuery struct {
	// Text is what the user has just said. It may be empty.
	Text string `json:"q"`
	// MaxTokens caps the estimated size of the whole block. Zero means 1,000.
	MaxTokens int `json:"max_tokens,omitempty"`
	// Tags must all be on every event that the block draws on.
	Tags []string `json:"tags,omitempty"`
}

// A Context is what a bank remembers, ready for a system prompt: its mental
// models, what matches the query, and the latest things that it knows.
type Context struct {
	// Text stands between <retaind-memory> tags. It is empty if there is nothing
	// to say, or no room to say it.
	Text string `json:"text"`
	// Items are the memories in Text, in its order.
	Items []Recalled `json:"items"`
}

// A Question asks for a [Reflection].
type Question struct {
	Text string `json:"q"`
	// Tags must all be on every event that the answer draws on.
	Tags []string `json:"tags,omitempty"`
}

// A Reflection is a model's answer to a [Question], from what a bank remembers.
type Reflection struct {
	// Text is empty if the bank remembers nothing.
	Text string `json:"text"`
	// Items are the memories that the answer cites.
	Items []Recalled `json:"items"`
}

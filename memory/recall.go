package memory

import "time"

// A Query asks a bank what it remembers. Its filters apply before its caps.
type Query struct {
	// Text is keywords or a whole question. Empty asks for the newest.
	Text string `json:"q"`
	// Limit caps the number of results. Zero means 10, and more than 100 means 100.
	Limit int `json:"limit,omitempty"`
	// MaxTokens caps the estimated size of the results' texts together. Zero
	// means no cap. A result that doesn't fit is left out, never cut.
	MaxTokens int `json:"max_tokens,omitempty"`
	// Tags must all be on a result.
	Tags []string `json:"tags,omitempty"`
	// Since and Until bound a result's Time, and are both inclusive. A zero
	// time sets no bound.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// Recalled is an observation or a fact that answers a [Query].
type Recalled struct {
	ID int64 `json:"id"`
	// Type is "observation" or "fact".
	Type string `json:"type"`
	Text string `json:"text"`
	// Time is when it happened or held.
	Time time.Time `json:"time"`
	// Speaker is set only on facts.
	Speaker string   `json:"speaker,omitempty"`
	Tags    []string `json:"tags,omitempty"`
	// Outdated marks a fact whose observations have all become history.
	Outdated bool `json:"outdated,omitempty"`
	// Score is from 0 to 1, and compares only with others of the same answer.
	Score float64 `json:"score"`
	// Sources are up to 10 of the events behind it, newest first, and
	// SourceCount is how many there are.
	Sources     []Source `json:"sources"`
	SourceCount int      `json:"source_count"`
}

// A Source is an event that something was learned from.
type Source struct {
	EventID    string    `json:"event_id"`
	DocumentID string    `json:"document_id,omitempty"`
	Time       time.Time `json:"time"`
}

package view

import (
	"encoding/json"
	"time"

	"github.com/retaind/retaind/memory"
)

// A Bank is a line of the list of banks.
type Bank struct {
	Bank string `json:"bank_id"`
	// State is the first of failed, waiting, running and queued that one of its
	// operations is in, or else idle.
	State string `json:"state"`
	Counts
}

// An Event is a stored event, or a rejected one.
type Event struct {
	ID         string `json:"id"`
	State      string `json:"state"`
	Extraction string `json:"extraction,omitempty"`
	// Cause and Error say why it was rejected or given up, or else why it
	// awaits a retry.
	Cause    string    `json:"cause,omitempty"`
	Error    string    `json:"error,omitempty"`
	Attempts int       `json:"attempts,omitempty"`
	RetryAt  time.Time `json:"retry_at,omitzero"`
	FailedAt time.Time `json:"failed_at,omitzero"`
	Skipped  []Skipped `json:"skipped,omitempty"`

	Content string `json:"content"`
	// Body stands in for the Content of a rejected event that isn't UTF-8.
	Body        []byte          `json:"body_base64,omitempty"`
	Role        string          `json:"role,omitempty"`
	Name        string          `json:"name,omitempty"`
	Context     string          `json:"context,omitempty"`
	DocumentID  string          `json:"document_id,omitempty"`
	Timestamp   time.Time       `json:"timestamp,omitzero"`
	PublishedAt time.Time       `json:"published_at"`
	Tags        []string        `json:"tags,omitempty"`
	Metadata    json.RawMessage `json:"metadata,omitempty"`
	DuplicateOf string          `json:"duplicate_of,omitempty"`
	Replaced    bool            `json:"replaced,omitempty"`
}

// A StoredEvent is an [Event] with the number under which it is stored. A rejected
// event has no other sure name, since its id may be missing or be another event's.
type StoredEvent struct {
	Event
	Number int64 `json:"number"`
}

// Skipped is a part of an event's content that extraction gave up on.
type Skipped struct {
	Text  string `json:"text"`
	Cause string `json:"cause"`
	Error string `json:"error"`
}

// A Fact is one extracted statement.
type Fact struct {
	ID       int64           `json:"id"`
	Text     string          `json:"text"`
	Speaker  string          `json:"speaker,omitempty"`
	Time     time.Time       `json:"time"`
	StatedAt time.Time       `json:"stated_at"`
	Tags     []string        `json:"tags,omitempty"`
	State    string          `json:"state"`
	Cause    string          `json:"cause,omitempty"`
	Error    string          `json:"error,omitempty"`
	Sources  []memory.Source `json:"sources"`
	// Observations are those that cite it, history included.
	Observations []int64 `json:"observations"`
}

// An Observation is a belief that a bank's facts support, current or superseded.
type Observation struct {
	ID           int64     `json:"id"`
	Text         string    `json:"text"`
	State        string    `json:"state"`
	SupersededBy int64     `json:"superseded_by,omitempty"`
	Time         time.Time `json:"time"`
	StatedAt     time.Time `json:"stated_at"`
	UpdatedAt    time.Time `json:"updated_at"`
	Tags         []string  `json:"tags,omitempty"`
	// Sources are the latest of the SourceCount facts that support it.
	Sources     []Evidence `json:"sources"`
	SourceCount int        `json:"source_count"`
	// History is the latest of the observations that it replaced, directly or not.
	History []Predecessor `json:"history"`
}

// Evidence is a fact that supports an observation, with the events that it came from.
type Evidence struct {
	FactID int64           `json:"fact_id"`
	Text   string          `json:"text"`
	Events []memory.Source `json:"events"`
}

// A Predecessor is an observation that another took the place of.
type Predecessor struct {
	ID           int64     `json:"id"`
	Text         string    `json:"text"`
	Time         time.Time `json:"time"`
	SupersededBy int64     `json:"superseded_by"`
}

// An Operation is one bank's pending work of one kind.
type Operation struct {
	Bank    string `json:"bank_id"`
	Kind    string `json:"kind"`
	State   string `json:"state"`
	Retries int    `json:"retries"`
	// Until is when a waiting one is due, or a running one's lease ends.
	Until     time.Time `json:"until,omitzero"`
	Cause     string    `json:"cause,omitempty"`
	Error     string    `json:"error,omitempty"`
	UpdatedAt time.Time `json:"updated_at"`
}

// A Failure is a piece of work that was given up, and that a replay reopens.
type Failure struct {
	Bank string `json:"bank_id"`
	Kind string `json:"kind"`
	// Subject is an event's id, a mental model's name, an outcome's id, or the
	// id of a fact or an observation.
	Subject  string    `json:"subject"`
	Cause    string    `json:"cause"`
	Error    string    `json:"error"`
	Attempts int       `json:"attempts"`
	Replays  int       `json:"replays"`
	FailedAt time.Time `json:"failed_at"`
}

// A DescribedFailure is a [Failure] with what its subject is and says.
type DescribedFailure struct {
	Failure
	// Type is event, fact, observation or mental_model, or empty for an outcome.
	Type string `json:"type"`
	// Text is the start of the subject's text.
	Text string `json:"text"`
}

// A FailureGroup sums up the failures of one kind and cause. Error and FailedAt
// are those of the latest.
type FailureGroup struct {
	Kind     string    `json:"kind"`
	Cause    string    `json:"cause"`
	Count    int64     `json:"count"`
	Banks    int64     `json:"banks"`
	Error    string    `json:"error"`
	FailedAt time.Time `json:"failed_at"`
}

// A MentalModel is a standing question, and its latest answer.
type MentalModel struct {
	Bank     string `json:"bank_id"`
	Name     string `json:"name"`
	Question string `json:"question"`
	// State is fresh, refreshing or failed.
	State        string    `json:"state"`
	Answer       string    `json:"answer"`
	Observations []int64   `json:"observations"`
	RefreshedAt  time.Time `json:"refreshed_at,omitzero"`
	Cause        string    `json:"cause,omitempty"`
	Error        string    `json:"error,omitempty"`
}

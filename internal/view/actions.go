package view

import "time"

// Retained answers a retain: the broker has the message, and these are the ids
// under which its events will be stored.
type Retained struct {
	IDs      []string   `json:"ids"`
	Rejected []Rejected `json:"rejected"`
	// Sequence is the message's position in the stream. See [Status.StoredThrough].
	Sequence uint64 `json:"sequence"`
}

// Rejected is an item of a retain that is not a valid event.
type Rejected struct {
	ID    string `json:"id,omitempty"`
	Cause string `json:"cause"`
	Error string `json:"error"`
}

// Replay asks for given-up work to be reopened.
type Replay struct {
	Kind    string    `json:"kind,omitempty"`
	Cause   string    `json:"cause,omitempty"`
	EventID string    `json:"event_id,omitempty"`
	Since   time.Time `json:"since,omitzero"`
	Until   time.Time `json:"until,omitzero"`
	DryRun  bool      `json:"dry_run,omitempty"`
}

// Replayed counts what a replay reopened, or in a dry run would.
type Replayed struct {
	Total  int            `json:"total"`
	ByKind map[string]int `json:"by_kind"`
	DryRun bool           `json:"dry_run"`
}

// Requested answers a call that only sets work going.
type Requested struct {
	Requested bool `json:"requested"`
}

// Woken counts the operations that a wake made due.
type Woken struct {
	Woken int `json:"woken"`
}

// Paused answers a pause or a resume.
type Paused struct {
	Paused bool `json:"paused"`
}

// Forgotten counts what a deletion removed.
type Forgotten struct {
	Events       int `json:"events"`
	Facts        int `json:"facts"`
	Observations int `json:"observations"`
}

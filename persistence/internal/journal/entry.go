package journal

import (
	"time"

	"github.com/retaind/retaind/policy"
)

// An Entry has exactly one of its fields set.
type Entry struct {
	Messages    []Message    `json:",omitempty"`
	Forget      *Forget      `json:",omitempty"`
	Erasure     *Erasure     `json:",omitempty"`
	MentalModel *MentalModel `json:",omitempty"`
	Settings    *Settings    `json:",omitempty"`
	Paused      *bool        `json:",omitempty"`
	Key         *Key         `json:",omitempty"`
	// RevokedKey and EndedSession are ids.
	RevokedKey   string `json:",omitempty"`
	EndedSession []byte `json:",omitempty"`
	// Import names a bank. Its file is too large to keep, so its loss can only be reported.
	Import string `json:",omitempty"`
}

// A Message is a retain message as it was published.
type Message struct {
	// Bank is bytes because a subject need not be UTF-8.
	Bank, Body []byte
	Header     map[string][]string `json:",omitempty"`
	Identity   string
	Published  time.Time
	Trace      string `json:",omitempty"`
	// Map is the one that it was read with, which the workers may no longer have.
	Map string `json:",omitempty"`
	// Unstorable says why Postgres refused its events, if it did.
	Unstorable string `json:",omitempty"`
}

// A Forget is of a tenant, or else of a bank or one of its documents. That of a tenant
// only sets the cutoff, and is followed by one for each bank.
type Forget struct {
	Tenant, Bank, Document string
	Published              time.Time
}

// An Erasure is the deletion or correction of one item. It also says what came of that,
// because a fact that was lost is extracted again under another id, and in other words.
type Erasure struct {
	Bank string
	// Outcome is the type of the outcome that announces it.
	Outcome string
	// Event names an event, or else ID names a fact or an observation.
	Event      string
	ID         int64
	Correction string

	Deletions []Deletion
	// Facts were deleted or corrected, and the chunks that they cited were Withdrawn.
	Facts     []int64
	Withdrawn []Place
	// Survivors are the facts that still cite those chunks, which can't be extracted again.
	Survivors []Fact
}

// A Deletion is a row of that table.
type Deletion struct {
	Bank                  string
	Content, Key, Speaker []byte
	Extent                string
	Time                  time.Time
	LastSeen              int64
}

// A Place names a chunk by what stays the same when its event is stored again.
type Place struct {
	Event    string `json:"event"`
	Position int    `json:"position"`
}

// A Fact is a row of that table.
type Fact struct {
	ID         int64     `json:"id"`
	Text       string    `json:"text"`
	Speaker    string    `json:"speaker"`
	Time       time.Time `json:"time"`
	StatedAt   time.Time `json:"stated_at"`
	UTCOffset  *int      `json:"utc_offset"`
	InDocument bool      `json:"in_document"`
	Tags       []string  `json:"tags"`
	Sources    []Place   `json:"sources"`
}

// A MentalModel is defined, or else deleted.
type MentalModel struct {
	Bank, Name, Question string
	Deleted              bool
}

// Settings are all that a bank, or else a tenant, or else the fleet has of its own.
type Settings struct {
	Tenant, Bank string
	Values       policy.Settings
}

// A Key is a new row of that table. It holds the key's digest, and not the key.
type Key struct {
	ID           string
	Digest       []byte
	Tenant, Bank string
	Access       string
	Name         string
	CreatedBy    string
	CreatedAt    time.Time
}

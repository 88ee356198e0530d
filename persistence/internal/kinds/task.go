package kinds

import (
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/ledger"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/policy"
)

// A Task is one piece of pending work, as a round has loaded it.
type Task struct {
	queue.TaskKey
	// Revision rises whenever the task is added again while it exists.
	Revision int
	// CreatedAt is when it was added.
	CreatedAt time.Time
	policy.RetryState
	Subject
	// Vector is that of its text as a search, which is kept for its retries. NewVector
	// is set if this round made it.
	Vector    []float32
	NewVector bool
}

// A Subject is what a task is about. Each kind fills the fields that it has.
type Subject struct {
	Text string
	Tags []string
	// Trace is the traceparent of the event behind it.
	Trace          string
	Time, StatedAt time.Time
	// UTCOffset is the zone, in seconds, in which it was stated.
	UTCOffset int
	// Name is that of a speaker, or of a mental model.
	Role, Name, Context string
	// These place a chunk in its conversation. Failed is set if its event has had a failed attempt.
	Document         string
	Published, Event int64
	Position, Start  int
	Failed           bool
	// Unindexed marks a chunk that an older worker stored, whose text may not be readable.
	Unindexed bool
	// EvidenceHash tells which observations a mental model was last answered from.
	EvidenceHash []byte
	// FailedHash is set while a mental model's last answer was a failure, and tells what it
	// was asked about. Changes counts how often that has changed since it first failed.
	FailedHash []byte
	Changes    int
	// IsFact tells a fact to embed from an observation.
	IsFact bool
}

// A Call is one try at some of a round's tasks.
type Call struct {
	Tasks  []*Task
	Prompt memory.Prompt
	// Most is what is reserved for it, and Reservation is nil until that is done.
	Most        memory.Usage
	Reservation *ledger.Reservation

	Failure policy.Failure
	Answer  memory.Answer
	Vectors [][]float32
	// Culprit is the observation that was found to cause the failure, or 0.
	Culprit int64
}

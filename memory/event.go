package memory

import (
	"encoding/json"
	"time"
)

// A Message is a retain message as the broker delivered it.
type Message struct {
	// Bank is the subject after "retain.", still percent-encoded.
	Bank   string
	Header map[string][]string
	Body   []byte
	// Identity is the same on every delivery of this message, and differs from
	// that of every other. Events with no id of their own are named after it.
	Identity string
	// Map, if set, says where Body keeps its fields, unless Header has [UnmappedHeader].
	// If it names the bank, that takes the place of Bank.
	Map FieldMap
}

// Parsed is what one message holds.
type Parsed struct {
	// Bank is never empty. If the subject names no valid bank, it is a
	// storable likeness of the subject, and the message is rejected.
	Bank       string
	Events     []Event
	Rejections []Rejection
	// Flush is set if the message asks to end its bank's waits to batch.
	Flush bool
}

// An Event is one thing to remember.
type Event struct {
	ID         string
	Content    string
	Role       string
	Name       string
	Context    string
	DocumentID string
	// Time is the stated timestamp, in its stated zone. It is zero if none was
	// stated, and the time of publishing then stands in.
	Time     time.Time
	Tags     []string
	Metadata json.RawMessage // a JSON object, or nil

	// Fingerprint is shared by events that are duplicates of each other.
	Fingerprint [16]byte
	// Windowed limits that to sightings within the dedup window.
	Windowed bool
	// Turn marks a turn of a conversation. A turn that is also Windowed has an
	// ID made from its text, which a later event may therefore carry again.
	Turn bool
	// Version is 0 for an event that appends to its document. Adjacent events
	// of a message that share a higher one together replace the document.
	Version int
	// VersionID is the id of the version's envelope, if the publisher gave it one.
	VersionID string
	// Listed marks a version whose envelope lists its items. It can differ from
	// the last one by which items it has, though none of them is new.
	Listed bool
	// Raw is the event as it was sent, kept in case storing it is refused.
	Raw []byte
}

// A Rejection is a message, or one turn or item of it, that is not a valid event.
type Rejection struct {
	// ID and DocumentID are set as far as they could be read.
	ID         string
	DocumentID string
	// Cause is a stable code, such as "invalid_json".
	Cause string
	// Detail says what to change. It never quotes the content.
	Detail string
	Body   []byte
}

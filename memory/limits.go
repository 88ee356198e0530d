package memory

import "fmt"

// The limits on a message. docs/events.md lists them for publishers.
const (
	maxMessageBytes  = 8 << 20
	maxDepth         = 64
	maxParts         = 10_000 // items and turns together
	maxIDBytes       = 512    // ids are keys of a B-tree
	maxLabelBytes    = 256    // a role, a name or a tag
	maxVersions      = 100    // each replace takes several SQL statements, and its bank waits for them
	maxTags          = 100
	maxContextBytes  = 8 << 10
	maxMetadataBytes = 64 << 10
	// maxCopiedBytes bounds what is stored beside the content, as the fields of
	// an envelope are copied to each of its items and turns.
	maxCopiedBytes = 16 << 20
)

// The values of [Rejection.Cause].
const (
	causeInvalidBank      = "invalid_bank"
	causeBankMismatch     = "bank_mismatch"
	causeInvalidJSON      = "invalid_json"
	causeNotText          = "not_text"
	causeNoContent        = "no_content"
	causeInvalidField     = "invalid_field"
	causeInvalidTimestamp = "invalid_timestamp"
	causeOverLimit        = "over_limit"
)

// A flaw is why something is rejected.
type flaw struct{ cause, detail string }

func invalidField(detail string) *flaw { return &flaw{causeInvalidField, detail} }

func overLimit(what string, limit int, unit string) *flaw {
	return &flaw{causeOverLimit, fmt.Sprintf("%s is over the limit of %d %s", what, limit, unit)}
}

package memory

import (
	"slices"
	"time"
)

// A Version is the events of one message that together replace a document.
type Version struct {
	// Events share their DocumentID and their Version. There is at least one.
	Events []Event
	// Published is on the broker's clock.
	Published time.Time
}

// A History is what a bank already holds that bears on a [Version].
type History struct {
	// Forgotten is when the document or its bank was last forgotten, and Replaced
	// when its current version was published. Both are on the broker's clock.
	Forgotten, Replaced time.Time
	// Stated is the [Version.Stated] of the current version.
	Stated time.Time
	// SameAsCurrent is set if the current version has the same ids and contents, and
	// SameUnderID if the last version with the same VersionID had.
	SameAsCurrent, SameUnderID bool
	// Taken has the stored events whose ids the version uses, by id.
	Taken map[string]TakenID
}

// A TakenID is a stored event that has the id of one that is arriving.
type TakenID struct {
	DocumentID  string
	SameContent bool
	// Free is set for a turn that a replace has removed, so its id may be used again.
	Free bool
}

// A Verdict is what becomes of a [Version].
type Verdict string

// The verdicts.
const (
	// Replaces means that the version becomes the document's content.
	Replaces Verdict = "replaces"
	// Stale means that it was sent before, or that a later version has overtaken it.
	// Its ids are recorded, and the document stays as it is.
	Stale Verdict = "stale"
	// Dropped means that it was published before its document was forgotten.
	Dropped Verdict = "dropped"
	// Conflicts means that one of its ids stands for other content. It is rejected
	// whole, since the rest would erase what that part was meant to replace.
	Conflicts Verdict = "conflicts"
)

// Judge is the whole rule for the versions of a document. With [Conflicts] it also
// returns the id at fault.
func (v Version) Judge(h History) (verdict Verdict, id string) {
	switch {
	case !v.Published.After(h.Forgotten):
		return Dropped, ""
	case v.sentBefore(h) || v.overtaken(h):
		return Stale, ""
	}
	contents := make(map[string]string, len(v.Events))
	for _, e := range v.Events {
		other, taken := h.Taken[e.ID]
		earlier, repeated := contents[e.ID]
		if taken && other.DocumentID != e.DocumentID && !other.SameContent && !other.Free || repeated && earlier != e.Content {
			return Conflicts, e.ID
		}
		contents[e.ID] = e.Content
	}
	return Replaces, ""
}

// Stated is the version's own timestamp, or zero if it has none. Timestamps that
// differ from one event to the next date the parts, and not the version.
func (v Version) Stated() time.Time {
	stated := v.Events[0].Time
	if slices.ContainsFunc(v.Events, func(e Event) bool { return !e.Time.Equal(stated) }) {
		return time.Time{}
	}
	return stated
}

// sentBefore tells a version that is only sent again from one that changes its document.
func (v Version) sentBefore(h History) bool {
	switch first := v.Events[0]; {
	case !first.Listed && !first.Turn: // a single text is known by its id
		_, taken := h.Taken[first.ID]
		return taken
	case first.VersionID != "":
		return h.SameUnderID
	case slices.ContainsFunc(v.Events, func(e Event) bool { return e.Turn }):
		return false // a conversation may return to an earlier state, dropping turns appended since
	default:
		// With no id, an older list that is sent again can't be told from a return to it.
		return h.SameAsCurrent
	}
}

// overtaken reports whether the current version is the later one. Their own
// timestamps decide if both have one, and else the order of publishing.
func (v Version) overtaken(h History) bool {
	if stated := v.Stated(); !stated.IsZero() && !h.Stated.IsZero() && !stated.Equal(h.Stated) {
		return stated.Before(h.Stated)
	}
	return v.Published.Before(h.Replaced)
}

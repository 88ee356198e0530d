package persistence

import (
	"slices"
	"strconv"

	"github.com/retaind/retaind/memory"
)

// add decides about an event, and returns the id of its row if its content is
// to be stored. A stale one was overtaken by a later version of its document.
func (in *intake) add(a arrival, stale bool) int64 {
	published := a.Published.UnixNano()
	if in.forgotten(a.Bank, a.DocumentID, published) {
		return 0
	}
	key, hash := eventKey{a.Bank, a.ID}, digest(a.Content)
	known, taken := in.known[key]
	namedByText := a.Turn && a.Windowed
	switch {
	case !taken || namedByText:
	case stale && (a.Turn || a.Listed && known.document == a.DocumentID && !slices.Equal(known.hash, hash)):
		return 0 // the later version has this part, perhaps edited
	case known.returns(a):
		in.revived, taken = append(in.revived, known.id), false
	case !slices.Equal(known.hash, hash):
		in.rejectConflict(a, "the bank has an event with this id and other content; send new content under a new id")
		return 0
	default:
		in.countDuplicate(a.Bank, known.published != published || known.place >= 0 && known.place != a.place)
		if a.Turn && a.DocumentID != "" && a.DocumentID == known.document && published > known.published {
			in.sight(known.id, published)
		}
		return 0
	}

	at := a.Time
	if at.IsZero() {
		at = a.Published.UTC()
	}
	_, offset := at.Zone()
	row := eventRow{
		ID: in.nextID(), Published: published, Bank: a.Bank, Key: a.ID, State: "pending", Role: a.Role, Name: a.Name, Context: a.Context,
		Document: a.DocumentID, Trace: a.Trace, Time: at, UTCOffset: offset, Tags: tagsJSON(a.Tags), Metadata: a.Metadata, ContentHash: hash,
	}
	first := in.seen[string(a.fingerprint)]
	switch {
	case stale:
		row.State, row.Replaced = "ok", true
	case first != nil && (!a.Windowed || published-first.LastSeen <= int64(in.rules.DedupWindow)):
		in.countDuplicate(a.Bank, !namedByText || published != first.LastSeen && published != known.published)
		if published > first.LastSeen {
			first.LastSeen = published
			in.sight(first.ID, published)
		}
		if namedByText {
			return 0 // its id is the first one's already
		}
		row.State, row.DuplicateOf = "duplicate", first.Key
	default:
		if taken {
			row.Key += "@" + strconv.FormatInt(published, 36)
		}
		if row.Fingerprint = a.fingerprint; a.fingerprint != nil {
			in.seen[string(a.fingerprint)] = &sighting{row.ID, published, row.Key}
		}
		in.counts.Events++
	}
	in.known[key] = knownEvent{id: row.ID, published: published, hash: hash, document: a.DocumentID, place: a.place}
	in.events = append(in.events, row)
	if row.State != "pending" {
		return 0
	}
	return row.ID
}

func (in *intake) rejectConflict(a arrival, detail string) {
	in.reject(a.Delivery, "e"+strconv.Itoa(a.place), memory.Rejection{
		ID: a.ID, DocumentID: a.DocumentID, Body: a.Raw, Cause: "id_conflict", Detail: detail,
	})
}

// sight notes that an event was said again. That moves its dedup window, and
// keeps it from a replace that was published in between and is still on its way.
func (in *intake) sight(event, published int64) {
	in.sightings[event] = max(in.sightings[event], published)
}

// countDuplicate counts a duplicate if it was sent again, not just delivered again.
func (in *intake) countDuplicate(bank string, resent bool) {
	if resent {
		in.duplicates[bank]++
		in.counts.Duplicates++
	}
}

func (in *intake) writeDuplicates() {
	type count struct {
		Bank string
		N    int
	}
	var counts []count
	for bank, n := range in.duplicates {
		counts = append(counts, count{bank, n})
	}
	execRows(in.tx, counts, `INSERT INTO banks AS b (bank, duplicate) SELECT * FROM unnest($1::text[], $2::bigint[])
		ON CONFLICT (bank) DO UPDATE SET duplicate = b.duplicate + excluded.duplicate`)
}

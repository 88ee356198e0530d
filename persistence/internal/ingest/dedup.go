package ingest

import (
	"slices"
	"strconv"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/pg"
)

// add decides about an event, and returns the id of its row if its content is
// to be stored. A stale one was overtaken by a later version of its document.
func (in *intake) add(a arrival, stale bool) int64 {
	published := a.Published.UnixNano()
	if a.dropped || in.forgotten(a.Bank, a.DocumentID, published) {
		return 0
	}
	key, hash := eventKey{a.Bank, a.ID}, pg.Digest(a.Content)
	known, taken := in.known[key]
	namedByText := a.Turn && a.Windowed
	switch {
	case !taken || namedByText:
	case stale && (a.Turn || a.Listed && known.Document == a.DocumentID && !slices.Equal(known.ContentHash, hash)):
		return 0 // the later version has this part, perhaps edited
	case known.returns(a):
		in.revived, taken = append(in.revived, known.ID), false
	case !slices.Equal(known.ContentHash, hash):
		in.rejectConflict(a, "the bank has an event with this id and other content; send new content under a new id")
		return 0
	default:
		in.countDuplicate(a.Bank, known.Published != published || known.place >= 0 && known.place != a.place)
		if a.Turn && a.DocumentID != "" && a.DocumentID == known.Document && published > known.Published {
			in.sight(known.ID, published)
		}
		return 0
	}

	at := a.time()
	_, offset := at.Zone()
	row := eventRow{
		ID: in.t.NextID(), Published: published, Bank: a.Bank, Key: a.ID, State: "pending", Role: a.Role, Name: a.Name, Context: a.Context,
		Document: a.DocumentID, Trace: a.Trace, Time: at, UTCOffset: offset, Tags: a.tags,
		Metadata: pg.JSON(a.Metadata), ContentHash: hash,
	}
	first := in.seen[string(a.fingerprint)]
	switch {
	case stale:
		row.State, row.Replaced = "ok", true
	case first != nil && (!a.Windowed || published-first.LastSeen <= int64(in.t.Rules.DedupWindow)):
		in.countDuplicate(a.Bank, !namedByText || published != first.LastSeen && published != known.Published)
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
			in.seen[string(a.fingerprint)] = &sighting{ID: row.ID, LastSeen: published, Key: row.Key}
		}
		row.Original = a.original
		in.counts.Events++
	}
	in.known[key] = knownEvent{ID: row.ID, Published: published, ContentHash: hash, Document: a.DocumentID, place: a.place}
	in.events = append(in.events, row)
	if row.State != "pending" {
		return 0
	}
	return row.ID
}

func (in *intake) rejectConflict(a arrival, detail string) {
	if a.dropped || len(a.withdrawn) > 0 {
		return // the rejection would keep its text
	}
	in.reject(a.Delivery, "e"+strconv.Itoa(a.place), memory.Rejection{
		ID: a.ID, DocumentID: a.DocumentID, Body: a.Raw, Cause: "id_conflict", Detail: detail,
	})
}

// sight notes that an event was said again. That moves its dedup window, and
// keeps it from a replace that was published in between and is still on its way.
func (in *intake) sight(event, published int64) {
	in.sightings[event] = max(in.sightings[event], published)
}

func (in *intake) writeSightings() {
	var seen []sighting
	for event, at := range in.sightings {
		seen = append(seen, sighting{ID: event, LastSeen: at})
	}
	clear(in.sightings)
	pg.Write(in.t.Tx, seen, `UPDATE events t SET last_seen = greatest(t.last_seen, u.last_seen) FROM {rows}`+pg.ByKey("events", "k.id = u.id"))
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
	pg.Write(in.t.Tx, counts, `INSERT INTO banks AS b (bank, duplicate) SELECT bank, n FROM {rows}
		ON CONFLICT (bank) DO UPDATE SET duplicate = b.duplicate + excluded.duplicate`)
}

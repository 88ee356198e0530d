package ingest

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/retaind/retaind/persistence/internal/erase"
	"github.com/retaind/retaind/persistence/internal/pg"
)

// A removal is what intake keeps out of an arrival, because it was deleted or has expired.
type removal struct {
	// dropped keeps out all of it, and deletedByID says that it had this very id.
	dropped, deletedByID bool
	// withdrawn are the positions of the pieces that are stored without their text.
	withdrawn []int
}

// A match pairs an arrival with the record of a deletion of its content, or of one of its pieces.
type match struct {
	Arrival, Position int
	erase.Deletion
}

// loadDeletions looks up the deletions of the arrivals' contents.
func (in *intake) loadDeletions(arrivals []arrival) {
	type wanted struct {
		Arrival, Position int
		Bank              string
		Content           []byte
	}
	wants := make([]wanted, 0, len(arrivals))
	for i, a := range arrivals {
		wants = append(wants, wanted{i, 0, a.Bank, pg.Digest(a.Content)})
		for position, piece := range a.pieces {
			if piece != a.Content {
				wants = append(wants, wanted{i, position, a.Bank, pg.Digest(piece)})
			}
		}
	}
	sql, args := pg.Rows(wants, `SELECT u.arrival, u.position, d.* FROM {rows},
		LATERAL (SELECT * FROM deletions WHERE bank = u.bank AND content = u.content OFFSET 0) d`)
	pg.Each(in.t.Tx, func(m match) { in.matches = append(in.matches, m) }, sql, args...)
}

// applyRemovals marks the arrivals. The same words may be said again, so an arrival is the
// deleted event only if it has that event's id, would have been its duplicate, or stands in for
// it in a history. A deletion is stood in for once in a message, and only where its id is missing.
func (in *intake) applyRemovals(arrivals []arrival) {
	type use struct {
		message      *Delivery
		content, key string
	}
	used := map[use]bool{}
	for _, byID := range []bool{true, false} {
		for _, m := range in.matches {
			a := &arrivals[m.Arrival]
			u := use{a.Delivery, string(m.Content), string(m.Key)}
			_, stored := in.known[eventKey{a.Bank, a.ID}]
			switch {
			case m.Extent == erase.Whole && !bytes.Equal(m.Content, pg.Digest(a.Content)):
				continue
			case byID:
				if !bytes.Equal(m.Key, pg.Digest(a.ID)) {
					continue
				}
			case a.dropped || stored || !bytes.Equal(m.Speaker, erase.SpeakerHash(a.DocumentID, a.Role, a.Name)):
				continue
			case !in.duplicateOf(*a, m.Deletion) && (used[u] || !a.inHistory()):
				continue
			}
			used[u] = true
			if m.Extent == erase.Whole {
				a.dropped, a.deletedByID = true, byID
				continue
			}
			a.withdrawn = append(a.withdrawn, m.Position)
			a.original = ""
			if m.Extent == erase.Corrected && !slices.ContainsFunc(in.matches, func(o match) bool { return o.Arrival == m.Arrival && o.Extent == erase.Part }) {
				a.original = a.Content
			}
		}
	}
	for i, a := range arrivals {
		if keep := in.keepFor(a.Bank); keep > 0 && a.time().Before(in.t.Now.Add(-keep)) {
			arrivals[i].dropped = true
		}
	}
}

// keepFor is how long a bank keeps its events, or 0 for ever.
func (in *intake) keepFor(bank string) time.Duration {
	l := in.t.Levels(bank)
	return *cmp.Or(l.Bank.KeepFor, l.Tenant.KeepFor, l.Fleet.KeepFor, new(time.Duration))
}

func (a arrival) inHistory() bool { return a.Version > 0 || a.Turn && len(a.Events) > 1 }

func (in *intake) duplicateOf(a arrival, d erase.Deletion) bool {
	if a.Windowed {
		return !a.Turn && a.Published.UnixNano()-d.LastSeen <= int64(in.t.Rules.DedupWindow)
	}
	return a.fingerprint != nil && a.Time.UnixMicro() == d.Time.UnixMicro()
}

// scheduleExpiry makes sure that each bank is looked at by the time that what was just stored expires.
func (in *intake) scheduleExpiry(deliveries []Delivery, arrivals []arrival) {
	type expiry struct {
		Bank  string
		DueAt time.Time
	}
	var due []expiry
	for _, d := range deliveries {
		if keep := in.keepFor(d.Bank); keep > 0 {
			due = append(due, expiry{d.Bank, in.t.Now.Add(keep)}) // for its rejections
		}
	}
	for _, a := range arrivals {
		if keep := in.keepFor(a.Bank); keep > 0 && !a.dropped {
			due = append(due, expiry{a.Bank, a.time().Add(keep)})
		}
	}
	pg.Write(in.t.Tx, due, `INSERT INTO expiries AS x (bank, due_at) SELECT bank COLLATE "C", min(due_at) FROM {rows} GROUP BY 1 ORDER BY 1
		ON CONFLICT (bank) DO UPDATE SET due_at = excluded.due_at WHERE excluded.due_at < x.due_at`)
}

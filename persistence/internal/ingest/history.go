package ingest

import (
	"maps"
	"slices"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/erase"
	"github.com/retaind/retaind/persistence/internal/pg"
)

// A history is what the banks already hold that bears on some arrivals.
type history struct {
	known   map[eventKey]knownEvent
	seen    map[string]*sighting // by fingerprint
	cutoffs map[documentKey]cutoff
	// tenants holds when each was last forgotten, if it ever was.
	tenants map[string]int64
	matches []match
}

type eventKey struct{ Bank, Key string }

type knownEvent struct {
	ID, Published int64
	ContentHash   []byte
	Document      string
	Replaced      bool
	// place is its place in its message, if this transaction stored it, or else -1.
	place int
}

// returns reports whether a is a turn that a replace removed, and that the
// conversation has again.
func (k knownEvent) returns(a arrival) bool {
	return a.Turn && k.Replaced && a.Published.UnixNano() > k.Published
}

// A sighting is the latest event with some fingerprint.
type sighting struct {
	ID, LastSeen int64
	Key          string
}

// A documentKey with no document stands for the whole bank.
type documentKey struct{ bank, document string }

func (k documentKey) hash() []byte { return erase.DocumentHash(k.document) }

// A cutoff is a row of that table. Its integer times are Unix nanoseconds on the broker's clock.
type cutoff struct {
	Forgotten, Replaced, Flushed int64
	Stated                       time.Time
	Parts                        []byte
}

func (h *history) cutoff(bank, document string) cutoff { return h.cutoffs[documentKey{bank, document}] }

// forgottenAt is when a document, its bank or its tenant was last forgotten.
func (h *history) forgottenAt(bank, document string) int64 {
	return max(h.tenants[memory.TenantOf(bank)], h.cutoff(bank, "").Forgotten, h.cutoff(bank, document).Forgotten)
}

// forgotten reports whether a message was published before its bank or document was forgotten.
func (h *history) forgotten(bank, document string, published int64) bool {
	return published <= h.forgottenAt(bank, document)
}

func (in *intake) loadTenantCutoffs(deliveries []Delivery) {
	in.tenants = map[string]int64{}
	for _, d := range deliveries {
		if tenant := memory.TenantOf(d.Bank); tenant != "" {
			in.tenants[tenant] = 0
		}
	}
	erase.HoldTenantCutoffs(in.t, slices.Sorted(maps.Keys(in.tenants)), func(tenant string, forgotten int64) { in.tenants[tenant] = forgotten })
}

func (in *intake) loadCutoffs(deliveries []Delivery) {
	in.loadTenantCutoffs(deliveries)
	in.cutoffs = map[documentKey]cutoff{}
	for _, d := range deliveries {
		in.cutoffs[documentKey{d.Bank, ""}] = cutoff{}
		for _, e := range d.Events {
			in.cutoffs[documentKey{d.Bank, e.DocumentID}] = cutoff{}
		}
		for _, r := range d.Rejections {
			for _, document := range erase.DocumentsOf(r.DocumentID, r.Body) {
				in.cutoffs[documentKey{d.Bank, document}] = cutoff{}
			}
		}
	}
	type wanted struct {
		Bank     string
		Document []byte
	}
	type row struct {
		Ordinality int
		cutoff
	}
	keys := slices.Collect(maps.Keys(in.cutoffs))
	wants := make([]wanted, len(keys))
	for i, key := range keys {
		wants[i] = wanted{Bank: key.bank, Document: key.hash()}
	}
	sql, args := pg.Rows(wants, `SELECT u.ordinality, c.* FROM {rows},
		LATERAL (SELECT forgotten, replaced, flushed, stated, parts FROM cutoffs WHERE bank = u.bank AND document = u.document LIMIT 1) c`)
	pg.Each(in.t.Tx, func(r row) { in.cutoffs[keys[r.Ordinality-1]] = r.cutoff }, sql, args...)
}

// loadKnown looks up the arrivals' ids and fingerprints, and reserves the ids
// for their rows.
func (in *intake) loadKnown(arrivals []arrival) {
	in.known, in.seen = make(map[eventKey]knownEvent, len(arrivals)), make(map[string]*sighting, len(arrivals))
	keys := make([]eventKey, len(arrivals))
	var fingerprints [][]byte
	rows := 0
	for i, a := range arrivals {
		keys[i] = eventKey{a.Bank, a.ID}
		if a.fingerprint != nil {
			fingerprints = append(fingerprints, a.fingerprint)
		}
		rows += 1 + len(a.pieces)
	}
	in.t.ReserveIDs(rows)

	type known struct {
		Ordinality int
		knownEvent
	}
	sql, args := pg.Rows(keys, `SELECT u.ordinality, e.* FROM {rows},
		LATERAL (SELECT id, content_hash, published, document, replaced FROM events WHERE bank = u.bank AND key = u.key LIMIT 1) e`)
	pg.Each(in.t.Tx, func(r known) {
		r.place = -1
		in.known[keys[r.Ordinality-1]] = r.knownEvent
	}, sql, args...)

	type seen struct {
		Fingerprint []byte
		sighting
	}
	pg.Each(in.t.Tx, func(r seen) {
		if other := in.seen[string(r.Fingerprint)]; other == nil || other.LastSeen < r.LastSeen {
			in.seen[string(r.Fingerprint)] = &r.sighting
		}
	}, `SELECT fingerprint, id, last_seen, key FROM events WHERE fingerprint = ANY($1)`, fingerprints)
}

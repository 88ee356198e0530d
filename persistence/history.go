package persistence

import (
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
)

// A history is what the banks already hold that bears on some arrivals.
type history struct {
	known   map[eventKey]knownEvent
	seen    map[string]*sighting // by fingerprint
	cutoffs map[documentKey]cutoff
}

type eventKey struct{ Bank, Key string }

type knownEvent struct {
	id, published int64
	hash          []byte
	document      string
	replaced      bool
	// place is its place in its message, if this transaction stored it, or else -1.
	place int
}

// returns reports whether a is a turn that a replace removed, and that the
// conversation has again.
func (k knownEvent) returns(a arrival) bool {
	return a.Turn && k.replaced && a.Published.UnixNano() > k.published
}

// A sighting is the latest event with some fingerprint.
type sighting struct {
	ID, LastSeen int64
	Key          string
}

// A documentKey with no document stands for the whole bank.
type documentKey struct{ bank, document string }

// hash is how cutoffs name the document, whose id must not outlive its forgetting.
func (k documentKey) hash() []byte {
	if k.document == "" {
		return []byte{}
	}
	return digest(k.document)
}

type cutoff struct {
	forgotten, replaced int64
	stated              time.Time
}

func (h *history) cutoff(bank, document string) cutoff { return h.cutoffs[documentKey{bank, document}] }

// forgotten reports whether a message was published before its bank or document was forgotten.
func (h *history) forgotten(bank, document string, published int64) bool {
	return published <= max(h.cutoff(bank, "").forgotten, h.cutoff(bank, document).forgotten)
}

func (in *intake) loadCutoffs(deliveries []Delivery) {
	in.cutoffs = map[documentKey]cutoff{}
	for _, d := range deliveries {
		in.cutoffs[documentKey{d.Bank, ""}] = cutoff{}
		for _, e := range d.Events {
			in.cutoffs[documentKey{d.Bank, e.DocumentID}] = cutoff{}
		}
		for _, r := range d.Rejections {
			for _, document := range documentsOf(r.DocumentID, r.Body) {
				in.cutoffs[documentKey{d.Bank, document}] = cutoff{}
			}
		}
	}
	keys := slices.Collect(maps.Keys(in.cutoffs))
	banks, hashes := make([]string, len(keys)), make([][]byte, len(keys))
	for i, key := range keys {
		banks[i], hashes[i] = key.bank, key.hash()
	}
	in.each(func(rows pgx.Rows) error {
		var i int
		var c cutoff
		if err := rows.Scan(&i, &c.forgotten, &c.replaced, (*orZero)(&c.stated)); err != nil {
			return err
		}
		in.cutoffs[keys[i-1]] = c
		return nil
	}, `SELECT u.i, c.* FROM unnest($1::text[], $2::bytea[]) WITH ORDINALITY u (bank, document, i),
		LATERAL (SELECT forgotten, replaced, stated FROM cutoffs WHERE bank = u.bank AND document = u.document LIMIT 1) c`, banks, hashes)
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
	in.reserveIDs(rows)
	in.each(func(rows pgx.Rows) error {
		var i int
		e := knownEvent{place: -1}
		if err := rows.Scan(&i, &e.id, &e.hash, &e.published, &e.document, &e.replaced); err != nil {
			return err
		}
		in.known[keys[i-1]] = e
		return nil
	}, `SELECT u.i, e.* FROM unnest($1::text[], $2::text[]) WITH ORDINALITY u (bank, key, i),
		LATERAL (SELECT id, content_hash, published, document, replaced FROM events WHERE bank = u.bank AND key = u.key LIMIT 1) e`, columns(keys)...)
	in.each(func(rows pgx.Rows) error {
		var fingerprint []byte
		s := new(sighting)
		if err := rows.Scan(&fingerprint, &s.ID, &s.LastSeen, &s.Key); err != nil {
			return err
		}
		if other := in.seen[string(fingerprint)]; other == nil || other.LastSeen < s.LastSeen {
			in.seen[string(fingerprint)] = s
		}
		return nil
	}, `SELECT fingerprint, id, last_seen, key FROM events WHERE fingerprint = ANY($1)`, fingerprints)
}

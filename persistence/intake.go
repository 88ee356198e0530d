package persistence

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strconv"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/policy"
)

// A Delivery is a parsed retain message.
type Delivery struct {
	memory.Parsed
	// Identity and Published are the same each time that it is delivered.
	// Published is on the broker's clock.
	Identity  string
	Published time.Time
	// Trace is its traceparent, or empty.
	Trace string
}

func (d *Delivery) replaces() bool {
	return slices.ContainsFunc(d.Events, func(e memory.Event) bool { return e.Version > 0 })
}

// Stored counts what became of the events of some deliveries.
type Stored struct {
	Events, Duplicates, Rejected int
	Requests                     []Request
}

// Intake stores deliveries, and is safe to repeat. Beside an error, it returns
// what it did store.
func (w *Writer) Intake(ctx context.Context, deliveries []Delivery) (Stored, error) {
	var total Stored
	for len(deliveries) > 0 {
		// Appends share a transaction. A replace has one to itself.
		n, p := slices.IndexFunc(deliveries, func(d Delivery) bool { return d.replaces() }), keyed
		switch n {
		case -1:
			n = len(deliveries)
		case 0:
			n, p = 1, bulk
		}
		run := deliveries[:n]
		deliveries = deliveries[n:]
		banks := make([]string, n)
		for i := range run {
			banks[i] = run[i].Bank
		}

		var in *intake
		requests, err := w.change(ctx, p, banks, func(t *tx) error {
			in = &intake{tx: t, sightings: map[int64]int64{}, duplicates: map[string]int{}}
			return in.store(ctx, run)
		})
		if err != nil {
			return total, err
		}
		total.Events, total.Duplicates, total.Rejected = total.Events+in.counts.Events, total.Duplicates+in.counts.Duplicates, total.Rejected+in.counts.Rejected
		total.Requests = append(total.Requests, requests...)
	}
	return total, nil
}

// An intake is the work of one transaction that stores events.
type intake struct {
	*tx
	history
	counts Stored

	events     []eventRow
	chunks     []chunkRow
	owed       owed
	sightings  map[int64]int64 // by event, when it was last published
	revived    []int64         // replaced events whose ids are taken again
	rejections []rejectionRow
	duplicates map[string]int // by bank
}

// An arrival is an event on its way in.
type arrival struct {
	*memory.Event
	*Delivery
	place       int // in its message
	pieces      []string
	fingerprint []byte
}

type eventRow struct {
	ID, Published                                                       int64
	Bank, Key, State, DuplicateOf, Role, Name, Context, Document, Trace string
	Replaced                                                            bool
	Time                                                                time.Time
	UTCOffset                                                           int
	Tags, Metadata, ContentHash, Fingerprint                            []byte
}

type chunkRow struct {
	ID, Event int64
	Position  int
	Hash      []byte
	Text      string
}

func (in *intake) store(ctx context.Context, deliveries []Delivery) error {
	var arrivals []arrival
	for i := range deliveries {
		d := &deliveries[i]
		for j := range d.Events {
			a := arrival{Event: &d.Events[j], Delivery: d, place: j, pieces: memory.Split(d.Events[j].Content)}
			if a.Fingerprint != [16]byte{} && a.Version == 0 {
				a.fingerprint = digest(d.Bank, string(a.Fingerprint[:]))
			}
			arrivals = append(arrivals, a)
		}
	}
	in.loadCutoffs(deliveries)
	in.loadKnown(arrivals)
	if err := in.flush(ctx); err != nil {
		return err
	}
	for i := range deliveries {
		for j, r := range deliveries[i].Rejections {
			in.reject(&deliveries[i], "r"+strconv.Itoa(j), r)
		}
	}
	if deliveries[0].replaces() {
		if err := in.storeVersions(ctx, arrivals); err != nil {
			return err
		}
	} else {
		in.append(arrivals)
	}
	in.writeDuplicates()
	return in.writeRejections(ctx)
}

func (in *intake) append(arrivals []arrival) {
	for _, a := range arrivals {
		if event := in.add(a, a.Published.UnixNano() < in.cutoff(a.Bank, a.DocumentID).replaced); event != 0 {
			for position := range a.pieces {
				in.addChunk(a, event, position)
			}
		}
	}
	in.writeEvents()
}

// chunkHash is equal for chunks of a document that would yield the same facts.
func (a arrival) chunkHash(position int) []byte {
	if a.DocumentID == "" {
		return nil
	}
	return digest(a.pieces[position], a.Role, a.Name, string(tagsJSON(a.Tags)))
}

func (in *intake) addChunk(a arrival, event int64, position int) {
	id := in.nextID()
	in.chunks = append(in.chunks, chunkRow{id, event, position, a.chunkHash(position), a.pieces[position]})
	in.owed.add(in.tx, policy.Extract, a.Bank, id)
}

func (in *intake) writeEvents() {
	if len(in.revived) > 0 {
		in.exec(`DELETE FROM events WHERE id = ANY($1)`, in.revived)
	}
	execRows(in.tx, in.events, `INSERT INTO events (id, published, last_seen, bank, key, state, duplicate_of, role, name, context, document,
			traceparent, replaced, time, utc_offset, tags, metadata, content_hash, fingerprint)
		SELECT id, published, published, bank, key, state, nullif(duplicate_of, ''), role, name, context, document,
			nullif(trace, ''), replaced, time, utc_offset, tags, metadata, content_hash, fingerprint
		FROM unnest($1::bigint[], $2::bigint[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[], $8::text[], $9::text[],
			$10::text[], $11::text[], $12::bool[], $13::timestamptz[], $14::int[], $15::jsonb[], $16::json[], $17::bytea[], $18::bytea[])
			u (id, published, bank, key, state, duplicate_of, role, name, context, document,
				trace, replaced, time, utc_offset, tags, metadata, content_hash, fingerprint)`)
	execRows(in.tx, in.chunks, `INSERT INTO chunks (id, event, position, hash, text)
		SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::int[], $4::bytea[], $5::text[])`)
	in.owed.insertNew(in.tx)
	var seen []link
	for event, at := range in.sightings {
		seen = append(seen, link{event, at})
	}
	clear(in.sightings)
	execRows(in.tx, seen, `UPDATE events t SET last_seen = greatest(t.last_seen, u.at) FROM unnest($1::bigint[], $2::bigint[]) u (id, at)`+byKey("events", "k.id = u.id"))
	in.events, in.chunks, in.owed, in.revived = nil, nil, nil, nil
}

// digest hashes parts so that no two different lists of them collide. Its
// results are stored, so its recipe can never change.
func digest(parts ...string) []byte {
	var buffer [512]byte
	input := buffer[:0]
	for _, part := range parts {
		input = append(binary.AppendUvarint(input, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(input)
	return sum[:16]
}

package persistence

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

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
			in = &intake{tx: t, duplicates: map[string]int{}}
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
	sightings  []*sighting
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
	return in.finish(ctx)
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
	case !slices.Equal(known.hash, hash):
		in.reject(a.Delivery, "e"+strconv.Itoa(a.place), memory.Rejection{
			ID: a.ID, DocumentID: a.DocumentID, Body: a.Raw, Cause: "id_conflict",
			Detail: "the bank has an event with this id and other content; send new content under a new id",
		})
		return 0
	default:
		in.countDuplicate(a.Bank, known.published != published)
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
		in.countDuplicate(a.Bank, !namedByText || published != first.LastSeen)
		if a.Windowed && published > first.LastSeen {
			first.LastSeen = published
			in.sightings = append(in.sightings, first)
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
	in.known[key] = knownEvent{hash, published}
	in.events = append(in.events, row)
	if row.State != "pending" {
		return 0
	}
	return row.ID
}

// countDuplicate counts a duplicate if it was sent again, not just delivered again.
func (in *intake) countDuplicate(bank string, resent bool) {
	if resent {
		in.duplicates[bank]++
		in.counts.Duplicates++
	}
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
	in.owed.insert(in.tx)
	// Sightings of one event share a pointer, so repeats among these agree.
	seen := make([]link, len(in.sightings))
	for i, s := range in.sightings {
		seen[i] = link{s.ID, s.LastSeen}
	}
	execRows(in.tx, seen, `UPDATE events t SET last_seen = u.at FROM unnest($1::bigint[], $2::bigint[]) u (id, at)`+byKey("events", "k.id = u.id"))
	in.events, in.chunks, in.owed, in.sightings = nil, nil, nil, nil
}

type rejectionRow struct {
	Bank, Origin, Key, Document, Cause, Detail string
	Body                                       []byte
	Published                                  int64
}

func (in *intake) reject(d *Delivery, place string, r memory.Rejection) {
	if published := d.Published.UnixNano(); !in.forgotten(d.Bank, r.DocumentID, published) {
		in.rejections = append(in.rejections, rejectionRow{d.Bank, d.Identity + "/" + place, r.ID, r.DocumentID, r.Cause, r.Detail, r.Body, published})
	}
}

// finish stores the counts and the rejections, and reports those that are new.
func (in *intake) finish(ctx context.Context) error {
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
	if len(in.rejections) == 0 {
		return nil
	}
	in.each(func(rows pgx.Rows) error {
		var bank, key, cause, detail string
		if err := rows.Scan(&bank, &key, &cause, &detail); err != nil {
			return err
		}
		ids := []string{}
		if key != "" {
			ids = append(ids, key)
		}
		in.counts.Rejected++
		in.emit(bank, "retain.rejected", map[string]any{"event_ids": ids, "cause": cause, "error": detail})
		return nil
	}, `INSERT INTO rejections (bank, origin, key, document, cause, detail, body, published)
		SELECT bank, origin, key, document, cause, detail, coalesce(body, ''), published
		FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::bytea[], $8::bigint[])
			u (bank, origin, key, document, cause, detail, body, published)
		ON CONFLICT DO NOTHING RETURNING bank, key, cause, detail`, columns(in.rejections)...)
	return in.flush(ctx)
}

// digest hashes parts so that no two different lists of them collide.
func digest(parts ...string) []byte {
	var buffer [512]byte
	input := buffer[:0]
	for _, part := range parts {
		input = append(binary.AppendUvarint(input, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(input)
	return sum[:16]
}

package ingest

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/kinds"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/persistence/internal/terms"
	"github.com/retaind/retaind/policy"
)

// A Delivery is a parsed retain message. persistence.Delivery explains its fields.
type Delivery struct {
	memory.Parsed
	Identity  string
	Published time.Time
	Trace     string
	Message   memory.Message
}

// Replaces reports whether it replaces some document.
func (d Delivery) Replaces() bool {
	return slices.ContainsFunc(d.Events, func(e memory.Event) bool { return e.Version > 0 })
}

// Counts says what became of the events of some deliveries.
type Counts struct{ Events, Duplicates, Rejected int }

// Store stores deliveries in order. Beside an error, it returns what it did store.
func Store(ctx context.Context, db *queue.DB, deliveries []Delivery) (Counts, []queue.Request, error) {
	return store(ctx, deliveries, db.Change)
}

// TryStore is [Store], but stops with [queue.ErrLocked] once it has waited the given time for a lock.
func TryStore(ctx context.Context, db *queue.DB, deliveries []Delivery, wait time.Duration) (Counts, []queue.Request, error) {
	return store(ctx, deliveries, func(ctx context.Context, mode pg.Mode, banks []string, do func(*queue.Tx) error) ([]queue.Request, error) {
		return db.TryChange(ctx, mode, banks, wait, do)
	})
}

type changer func(ctx context.Context, mode pg.Mode, banks []string, do func(*queue.Tx) error) ([]queue.Request, error)

func store(ctx context.Context, deliveries []Delivery, change changer) (total Counts, requests []queue.Request, err error) {
	for len(deliveries) > 0 {
		// Appends share a transaction. A replace has one to itself.
		n, mode := slices.IndexFunc(deliveries, Delivery.Replaces), pg.Keyed
		switch n {
		case -1:
			n = len(deliveries)
		case 0:
			n, mode = 1, pg.Bulk
		}
		run := deliveries[:n]
		deliveries = deliveries[n:]
		banks := make([]string, n)
		for i := range run {
			banks[i] = run[i].Bank
		}

		var in *intake
		more, err := change(ctx, mode, banks, func(t *queue.Tx) error {
			in = &intake{t: t, counts: total, sightings: map[int64]int64{}, duplicates: map[string]int{}}
			t.Keep(entryOf(run))
			return in.store(ctx, run)
		})
		if err == nil || errors.Is(err, queue.ErrNotKept) {
			total, requests = in.counts, append(requests, more...)
		}
		if err != nil {
			return total, requests, err
		}
	}
	return total, requests, nil
}

// An intake is the work of one transaction that stores events.
type intake struct {
	t *queue.Tx
	history
	counts Counts

	events     []eventRow
	chunks     []chunkRow
	tasks      queue.NewTasks
	blank      []int64         // chunks of events that have no readable text
	sightings  map[int64]int64 // by event, when it was last published
	revived    []int64         // replaced events whose ids are taken again
	rejections []rejectionRow
	duplicates map[string]int // by bank
}

// An arrival is an event on its way in.
type arrival struct {
	*memory.Event
	*Delivery
	message     int      // in its transaction
	place       int      // in its message
	pieces      []string // of its readable text
	original    string   // its content, if that is not all readable
	fingerprint []byte
	tags        pg.JSONB // as they are stored
	removal
}

// time is the event's timestamp, for which the time of publishing stands in.
func (a arrival) time() time.Time {
	if a.Time.IsZero() {
		return a.Published.UTC()
	}
	return a.Time
}

type eventRow struct {
	ID, Published                                                       int64
	Bank, Key, State, DuplicateOf, Role, Name, Context, Document, Trace string
	Original                                                            string
	Replaced                                                            bool
	Time                                                                time.Time
	UTCOffset                                                           int
	Tags                                                                pg.JSONB
	Metadata                                                            pg.JSON
	ContentHash, Fingerprint                                            []byte
}

type chunkRow struct {
	ID, Event         int64
	Position          int
	Hash              []byte
	Bank, Text, Terms string
}

func (in *intake) store(ctx context.Context, deliveries []Delivery) error {
	var arrivals []arrival
	var copies kinds.Copies
	for i := range deliveries {
		d := &deliveries[i]
		for j := range d.Events {
			readable := in.t.Rules.Readable(d.Events[j].Content)
			a := arrival{Event: &d.Events[j], Delivery: d, message: i, place: j, pieces: memory.Split(readable)}
			a.tags = copies.TagsJSON(a.Tags)
			if readable != a.Content {
				a.original = a.Content
			}
			if a.Fingerprint != [16]byte{} && a.Version == 0 {
				a.fingerprint = pg.Digest(d.Bank, string(a.Fingerprint[:]))
			}
			arrivals = append(arrivals, a)
		}
	}
	in.loadCutoffs(deliveries)
	in.loadKnown(arrivals)
	in.loadDeletions(arrivals)
	if err := in.t.Flush(ctx); err != nil {
		return err
	}
	in.applyRemovals(arrivals)
	in.scheduleExpiry(deliveries, arrivals)
	for i := range deliveries {
		for j, r := range deliveries[i].Rejections {
			in.reject(&deliveries[i], "r"+strconv.Itoa(j), r)
		}
	}
	if deliveries[0].Replaces() {
		if err := in.storeVersions(ctx, arrivals); err != nil {
			return err
		}
	} else {
		in.append(arrivals)
	}
	if err := in.endBlankEvents(ctx); err != nil {
		return err
	}
	in.flushBanks(deliveries)
	in.writeDuplicates()
	return in.writeRejections(ctx)
}

// endBlankEvents completes the events that leave nothing to extract.
func (in *intake) endBlankEvents(ctx context.Context) error {
	if len(in.blank) == 0 {
		return nil
	}
	ended := kinds.UpdateEvents(in.t, in.blank)
	if err := in.t.Flush(ctx); err != nil {
		return err
	}
	ended.Emit(in.t)
	return nil
}

// flushBanks ends the wait to batch where a message asks for that, or was published
// before its bank's last flush.
func (in *intake) flushBanks(deliveries []Delivery) {
	latest := map[string]time.Time{}
	for _, d := range deliveries {
		flushed := d.Flush || d.Published.UnixNano() <= in.cutoff(d.Bank, "").Flushed
		if flushed && d.Published.After(latest[d.Bank]) {
			latest[d.Bank] = d.Published
		}
	}
	for bank, published := range latest {
		in.t.FlushBank(bank, published)
	}
}

func (in *intake) append(arrivals []arrival) {
	for _, a := range arrivals {
		if event := in.add(a, a.Published.UnixNano() < in.cutoff(a.Bank, a.DocumentID).Replaced); event != 0 {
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
	return pg.Digest(a.pieces[position], a.Role, a.Name, string(a.tags))
}

func (in *intake) addChunk(a arrival, event int64, position int) {
	id, text := in.t.NextID(), a.pieces[position]
	if slices.Contains(a.withdrawn, position) {
		text = ""
	}
	in.chunks = append(in.chunks, chunkRow{
		ID: id, Event: event, Position: position, Hash: a.chunkHash(position), Bank: a.Bank, Text: text, Terms: terms.Words(a.Bank, text),
	})
	if text == "" {
		in.blank = append(in.blank, id)
	} else {
		// Each message has a time of its own, by which failing work is told from what came after it.
		in.tasks.AddAt(in.t, policy.Extract, a.Bank, id, in.t.Now.Add(time.Duration(a.message)*time.Microsecond))
	}
}

func (in *intake) writeEvents() {
	if len(in.revived) > 0 {
		in.t.Exec(`DELETE FROM events WHERE id = ANY($1)`, in.revived)
	}
	pg.WriteInPieces(in.t.Tx, in.events, `INSERT INTO events (id, published, last_seen, bank, key, state, duplicate_of, role, name, context, document,
			traceparent, replaced, time, utc_offset, tags, metadata, content_hash, fingerprint, original)
		SELECT id, published, published, bank, key, state, nullif(duplicate_of, ''), role, name, context, document,
			nullif(trace, ''), replaced, time, utc_offset, tags, metadata, content_hash, fingerprint, nullif(original, '') FROM {rows}`)
	pg.WriteInPieces(in.t.Tx, in.chunks, `INSERT INTO chunks (id, event, position, hash, event_bank, text, terms)
		SELECT id, event, position, hash, bank, text, terms::tsvector FROM {rows}`)
	in.tasks.Insert(in.t)
	in.writeSightings()
	in.events, in.chunks, in.tasks, in.revived = nil, nil, nil, nil
}

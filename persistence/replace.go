package persistence

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
)

// storeVersions stores the events of a message that replaces some document.
func (in *intake) storeVersions(ctx context.Context, arrivals []arrival) error {
	if slices.ContainsFunc(arrivals, func(a arrival) bool {
		return a.Version > 0 && in.cutoff(a.Bank, a.DocumentID).replaced == a.Published.UnixNano()
	}) {
		return nil // delivered before
	}
	for len(arrivals) > 0 {
		first := arrivals[0]
		n := slices.IndexFunc(arrivals, func(a arrival) bool {
			return a.Version != first.Version || a.Version > 0 && a.DocumentID != first.DocumentID
		})
		if n < 0 {
			n = len(arrivals)
		}
		if first.Version == 0 {
			in.append(arrivals[:n])
		} else if err := in.replace(ctx, arrivals[:n]); err != nil {
			return err
		}
		arrivals = arrivals[n:]
	}
	return nil
}

// replace makes version the content of its document. Chunks that it shares with
// the old content move over to it, with their facts, and the rest are erased.
func (in *intake) replace(ctx context.Context, version []arrival) error {
	first := version[0]
	document, published := documentKey{first.Bank, first.DocumentID}, first.Published.UnixNano()
	stated, current := first.Time, in.cutoffs[document]
	if slices.ContainsFunc(version, func(a arrival) bool { return !a.Time.Equal(first.Time) }) {
		stated = time.Time{} // these date the parts, and not the version
	}
	if in.forgotten(first.Bank, first.DocumentID, published) {
		return nil
	}
	parts := partsHash(version)
	isNew, err := in.isNews(ctx, document, version, parts)
	if err != nil {
		return err
	}
	if !isNew || !current.supersededBy(stated, published) {
		in.recordVersion(document, first, parts, false)
		for _, a := range version {
			in.add(a, true)
		}
		in.writeEvents()
		return nil
	}

	if id, found := in.conflict(version); found {
		// The rest would erase what that part was meant to replace.
		detail := fmt.Sprintf("the id %q stands for other content in the bank, so this version is rejected whole, and the document stays as it was", id)
		for _, a := range version {
			in.rejectConflict(a, detail)
		}
		return nil
	}

	keys := make([]string, len(version))
	for i, a := range version {
		keys[i] = a.ID
	}
	current.replaced, current.stated = max(current.replaced, published), stated
	in.cutoffs[document] = current
	in.exec(`INSERT INTO cutoffs (bank, document, replaced, stated, parts) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (bank, document) DO UPDATE SET replaced = $3, stated = $4, parts = $5`,
		document.bank, document.hash(), current.replaced, orNull(stated), parts)
	in.recordVersion(document, first, parts, true)
	old, resent := in.retire(document, current.replaced, keys)
	if err := in.flush(ctx); err != nil {
		return err
	}

	type move struct {
		Chunk, Event int64
		Position     int
	}
	var moves []move
	var kept []int64
	for _, a := range version {
		event := in.add(a, false)
		if s, ok := resent[a.ID]; ok && event != 0 && slices.Equal(s.hash, digest(a.Content)) {
			in.sight(event, s.at)
		}
		for position := 0; event != 0 && position < len(a.pieces); position++ {
			hash := string(a.chunkHash(position))
			if len(old[hash]) == 0 {
				in.addChunk(a, event, position)
				continue
			}
			for _, id := range old[hash][0] {
				moves, kept = append(moves, move{id, event, position}), append(kept, id)
			}
			old[hash] = old[hash][1:]
		}
	}
	in.writeEvents()
	execRows(in.tx, moves, `UPDATE chunks c SET event = u.event, position = u.position
		FROM unnest($1::bigint[], $2::bigint[], $3::int[]) u (id, event, position) WHERE c.id = u.id`)

	var removed []int64
	for _, chunks := range old {
		removed = append(removed, slices.Concat(chunks...)...)
	}
	if _, err := in.erase(ctx, document.bank, removed); err != nil {
		return err
	}
	ended := in.restate(kept)
	if err := in.flush(ctx); err != nil {
		return err
	}
	in.reportEvents(ended)
	return nil
}

// A resend is when an event was last published, and the hash of its content.
type resend struct {
	at   int64
	hash []byte
}

// retire marks as replaced the document's events that were last published by the
// given time, and deletes those whose keys the new version repeats, as it will
// store them again. After the next flush, old has the old chunks by hash, each as
// the ids of its pieces, and resent has the deleted events that were sent again later.
func (in *intake) retire(document documentKey, published int64, keys []string) (old map[string][][]int64, resent map[string]resend) {
	const replaced = `e.bank = $1 AND e.document = $2 AND e.document <> '' AND NOT e.replaced AND e.duplicate_of IS NULL
		AND e.published <= $3 AND (e.last_seen <= $3 OR e.key IN (SELECT unnest($4::text[])))`
	old, resent = map[string][][]int64{}, map[string]resend{}
	in.each(func(rows pgx.Rows) error {
		var hash []byte
		var pieces []int64
		err := rows.Scan(&hash, &pieces)
		old[string(hash)] = append(old[string(hash)], pieces)
		return err
	}, `SELECT c.hash, array_agg(c.id) FROM events e JOIN chunks c ON c.event = e.id WHERE `+replaced+`
		GROUP BY c.event, c.position, c.hash ORDER BY c.event, c.position`, document.bank, document.document, published, keys)

	in.each(func(rows pgx.Rows) error {
		key := eventKey{Bank: document.bank}
		var last resend
		err := rows.Scan(&key.Key, &last.at, &last.hash)
		if delete(in.known, key); last.at > published {
			resent[key.Key] = last
		}
		return err
	}, `DELETE FROM events WHERE bank = $1 AND document = $2 AND published <= $3 AND key = ANY($4)
		RETURNING key, last_seen, content_hash`, document.bank, document.document, published, keys)

	fingerprints := make(map[string]string, len(in.seen))
	for fingerprint, s := range in.seen {
		fingerprints[s.Key] = fingerprint
	}
	in.each(func(rows pgx.Rows) error {
		var key string
		err := rows.Scan(&key)
		delete(in.seen, fingerprints[key])
		return err
	}, `UPDATE events e SET replaced = true, state = 'ok', fingerprint = NULL
		WHERE `+replaced+` RETURNING key`, document.bank, document.document, published, keys)
	return old, resent
}

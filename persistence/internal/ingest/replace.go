package ingest

import (
	"context"
	"slices"

	"github.com/retaind/retaind/persistence/internal/erase"
	"github.com/retaind/retaind/persistence/internal/kinds"
	"github.com/retaind/retaind/persistence/internal/pg"
)

// replace makes version the content of its document, in place of what was published
// by the given time. Chunks that it shares with the old content move over to it, with
// their facts, and the rest are erased.
func (in *intake) replace(ctx context.Context, document documentKey, published int64, version []arrival) error {
	keys := make([]string, len(version))
	for i, a := range version {
		keys[i] = a.ID
	}
	old, resent := in.retire(document, published, keys)
	if err := in.t.Flush(ctx); err != nil {
		return err
	}

	type move struct {
		ID, Event int64
		Position  int
	}
	var moves []move
	var kept []int64
	for _, a := range version {
		event := in.add(a, false)
		if s, ok := resent[a.ID]; ok && event != 0 && slices.Equal(s.ContentHash, pg.Digest(a.Content)) {
			in.sight(event, s.LastSeen)
		}
		for position := 0; event != 0 && position < len(a.pieces); position++ {
			hash := string(a.chunkHash(position))
			if len(old[hash]) == 0 {
				in.addChunk(a, event, position)
				continue
			}
			for _, id := range old[hash][0] {
				moves, kept = append(moves, move{ID: id, Event: event, Position: position}), append(kept, id)
			}
			old[hash] = old[hash][1:]
		}
	}
	in.writeEvents()
	pg.Write(in.t.Tx, moves, `UPDATE chunks c SET event = u.event, position = u.position FROM {rows} WHERE c.id = u.id`)

	var removed []int64
	for _, chunks := range old {
		removed = append(removed, slices.Concat(chunks...)...)
	}
	if _, err := erase.Chunks(ctx, in.t, document.bank, removed); err != nil {
		return err
	}
	ended := kinds.UpdateEvents(in.t, kept)
	if err := in.t.Flush(ctx); err != nil {
		return err
	}
	ended.Emit(in.t)
	return nil
}

// A retired event is one that a version replaces.
type retired struct {
	Key         string
	LastSeen    int64
	ContentHash []byte
}

// retire marks as replaced the document's events that were last published by the
// given time, and deletes those whose keys the new version repeats, as it will
// store them again. After the next flush, old has the old chunks by hash, each as
// the ids of its pieces, and resent has the deleted events that were sent again later.
func (in *intake) retire(document documentKey, published int64, keys []string) (old map[string][][]int64, resent map[string]retired) {
	const replaced = `e.bank = $1 AND e.document = $2 AND e.document <> '' AND NOT e.replaced AND e.duplicate_of IS NULL
		AND e.published <= $3 AND (e.last_seen <= $3 OR e.key IN (SELECT unnest($4::text[])))`
	args := []any{document.bank, document.document, published, keys}
	old, resent = map[string][][]int64{}, map[string]retired{}

	type chunk struct {
		Hash   []byte
		Pieces []int64
	}
	pg.Each(in.t.Tx, func(c chunk) { old[string(c.Hash)] = append(old[string(c.Hash)], c.Pieces) },
		`SELECT c.hash, array_agg(c.id) AS pieces FROM events e JOIN chunks c ON c.event = e.id WHERE `+replaced+`
		GROUP BY c.event, c.position, c.hash ORDER BY c.event, c.position`, args...)

	pg.Each(in.t.Tx, func(e retired) {
		if delete(in.known, eventKey{document.bank, e.Key}); e.LastSeen > published {
			resent[e.Key] = e
		}
	}, `DELETE FROM events WHERE bank = $1 AND document = $2 AND published <= $3 AND key = ANY($4) RETURNING key, last_seen, content_hash`, args...)

	fingerprints := make(map[string]string, len(in.seen))
	for fingerprint, s := range in.seen {
		fingerprints[s.Key] = fingerprint
	}
	pg.Each(in.t.Tx, func(e retired) { delete(in.seen, fingerprints[e.Key]) },
		`UPDATE events e SET replaced = true, state = 'ok', fingerprint = NULL WHERE `+replaced+` RETURNING key`, args...)
	return old, resent
}

package ingest

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/pg"
)

// storeVersions stores the events of a message that replaces some document.
func (in *intake) storeVersions(ctx context.Context, arrivals []arrival) error {
	if slices.ContainsFunc(arrivals, func(a arrival) bool {
		return a.Version > 0 && in.cutoff(a.Bank, a.DocumentID).Replaced == a.Published.UnixNano()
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
		} else if err := in.storeVersion(ctx, arrivals[:n]); err != nil {
			return err
		}
		arrivals = arrivals[n:]
	}
	return nil
}

// storeVersion carries out the verdict on one version.
func (in *intake) storeVersion(ctx context.Context, arrivals []arrival) error {
	first, parts := arrivals[0], partsHash(arrivals)
	document := documentKey{first.Bank, first.DocumentID}
	version := memory.Version{Events: first.Events[first.place : first.place+len(arrivals)], Published: first.Published}
	past, err := in.historyOf(ctx, document, arrivals, parts)
	if err != nil {
		return err
	}
	switch verdict, id := version.Judge(past); verdict {
	case memory.Dropped:
	case memory.Stale:
		in.recordVersion(document, first, parts, false)
		for _, a := range arrivals {
			in.add(a, true)
		}
		in.writeEvents()
	case memory.Conflicts:
		detail := fmt.Sprintf("the id %q stands for other content in the bank, so this version is rejected whole, and the document stays as it was", id)
		for _, a := range arrivals {
			in.rejectConflict(a, detail)
		}
	case memory.Replaces:
		current := in.cutoffs[document]
		current.Replaced, current.Stated, current.Parts = max(current.Replaced, first.Published.UnixNano()), version.Stated(), parts
		in.cutoffs[document] = current
		in.t.Exec(`INSERT INTO cutoffs (bank, document, replaced, stated, parts) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (bank, document) DO UPDATE SET replaced = $3, stated = $4, parts = $5`,
			document.bank, document.hash(), current.Replaced, pg.NullIfZero(current.Stated), parts)
		in.recordVersion(document, first, parts, true)
		return in.replace(ctx, document, current.Replaced, arrivals)
	}
	return nil
}

// historyOf gathers what the verdict on a version depends on.
func (in *intake) historyOf(ctx context.Context, document documentKey, version []arrival, parts []byte) (memory.History, error) {
	current := in.cutoffs[document]
	h := memory.History{
		Forgotten: time.Unix(0, in.forgottenAt(document.bank, document.document)), Replaced: time.Unix(0, current.Replaced),
		Stated: current.Stated, SameAsCurrent: slices.Equal(current.Parts, parts), Taken: map[string]memory.TakenID{},
	}
	for _, a := range version {
		if known, taken := in.known[eventKey{a.Bank, a.ID}]; taken {
			h.Taken[a.ID] = memory.TakenID{DocumentID: known.Document, SameContent: slices.Equal(known.ContentHash, pg.Digest(a.Content)), Free: known.returns(a)}
		} else if a.deletedByID {
			h.Taken[a.ID] = memory.TakenID{DocumentID: a.DocumentID, SameContent: true}
		}
	}
	in.t.Value(&h.SameUnderID, `SELECT EXISTS (SELECT FROM versions WHERE bank = $1 AND document = $2 AND id = $3 AND parts = $4)`,
		document.bank, document.hash(), pg.Digest(version[0].VersionID), parts)
	err := in.t.Flush(ctx)
	return h, err
}

// partsHash is equal for versions with the same ids and contents, in any order.
func partsHash(version []arrival) []byte {
	parts := make([]string, len(version))
	for i, a := range version {
		parts[i] = string(pg.Digest(a.ID, a.Content))
	}
	slices.Sort(parts)
	return pg.Digest(parts...)
}

// recordVersion stores what a list or a conversation with an id holds. Some publishers
// keep one id for all versions, so the id stands for the last one that replaced the document.
func (in *intake) recordVersion(document documentKey, first arrival, parts []byte, replaces bool) {
	if first.VersionID != "" && (first.Listed || first.Turn) {
		in.t.Exec(`INSERT INTO versions (bank, document, id, parts) VALUES ($1, $2, $3, $4)
			ON CONFLICT (bank, document, id) DO UPDATE SET parts = $4 WHERE $5`,
			document.bank, document.hash(), pg.Digest(first.VersionID), parts, replaces)
	}
}

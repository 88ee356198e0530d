package ingest

import (
	"context"
	"slices"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/erase"
	"github.com/retaind/retaind/persistence/internal/kinds"
	"github.com/retaind/retaind/persistence/internal/pg"
)

type rejectionRow struct {
	Bank, Origin, Key, Document, Cause, Detail string
	Body                                       []byte
	Published                                  int64
	message                                    string
}

func (in *intake) reject(d *Delivery, place string, r memory.Rejection) {
	published := d.Published.UnixNano()
	forgotten := func(document string) bool { return in.forgotten(d.Bank, document, published) }
	if !slices.ContainsFunc(erase.DocumentsOf(r.DocumentID, r.Body), forgotten) {
		in.rejections = append(in.rejections, rejectionRow{
			Bank: d.Bank, Origin: d.Identity + "/" + place, Key: r.ID, Document: r.DocumentID,
			Cause: r.Cause, Detail: r.Detail, Body: r.Body, Published: published, message: d.Identity,
		})
	}
}

// writeRejections stores the rejections, and reports those that are new.
func (in *intake) writeRejections(ctx context.Context) error {
	if len(in.rejections) == 0 {
		return nil
	}
	stored := map[string]bool{}
	type origin struct{ Origin string }
	for piece := range pg.Pieces(in.t.Tx, in.rejections) {
		sql, args := pg.Rows(piece, `INSERT INTO rejections (bank, origin, key, document, cause, detail, body, published)
			SELECT bank, origin, key, document, cause, detail, coalesce(body, ''), published FROM {rows}
			ON CONFLICT DO NOTHING RETURNING bank || '/' || origin AS origin`)
		pg.Each(in.t.Tx, func(o origin) { stored[o.Origin] = true }, sql, args...)
	}
	if err := in.t.Flush(ctx); err != nil {
		return err
	}

	type group struct{ bank, message, cause string }
	var groups []group
	members := map[group][]rejectionRow{}
	for _, r := range in.rejections {
		if origin := r.Bank + "/" + r.Origin; stored[origin] {
			delete(stored, origin) // a message may be in a transaction twice
			g := group{r.Bank, r.message, r.Cause}
			if members[g] == nil {
				groups = append(groups, g)
			}
			members[g] = append(members[g], r)
			in.counts.Rejected++
		}
	}
	for _, g := range groups {
		in.announce(members[g])
	}
	return nil
}

// announce reports rejections that share their message and their cause, in as few outcomes
// as hold their ids. Each outcome has the error of its first.
func (in *intake) announce(rejections []rejectionRow) {
	ids := make([]string, len(rejections))
	for i, r := range rejections {
		ids[i] = r.Key
	}
	for some := range kinds.OutcomeIDs(ids) {
		first := rejections[0]
		rejections = rejections[len(some):]
		some = slices.DeleteFunc(some, func(id string) bool { return id == "" })
		in.t.Emit(first.Bank, "retain.rejected", map[string]any{"event_ids": some, "cause": first.Cause, "error": first.Detail})
	}
}

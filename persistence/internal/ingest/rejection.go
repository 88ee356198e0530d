package ingest

import (
	"context"
	"slices"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/erase"
	"github.com/retaind/retaind/persistence/internal/pg"
)

type rejectionRow struct {
	Bank, Origin, Key, Document, Cause, Detail string
	Body                                       []byte
	Published                                  int64
}

func (in *intake) reject(d *Delivery, place string, r memory.Rejection) {
	published := d.Published.UnixNano()
	forgotten := func(document string) bool { return in.forgotten(d.Bank, document, published) }
	if !slices.ContainsFunc(erase.DocumentsOf(r.DocumentID, r.Body), forgotten) {
		in.rejections = append(in.rejections, rejectionRow{
			Bank: d.Bank, Origin: d.Identity + "/" + place, Key: r.ID, Document: r.DocumentID,
			Cause: r.Cause, Detail: r.Detail, Body: r.Body, Published: published,
		})
	}
}

// writeRejections stores the rejections, and reports those that are new.
func (in *intake) writeRejections(ctx context.Context) error {
	if len(in.rejections) == 0 {
		return nil
	}
	sql, args := pg.Rows(in.rejections, `INSERT INTO rejections (bank, origin, key, document, cause, detail, body, published)
		SELECT bank, origin, key, document, cause, detail, coalesce(body, ''), published FROM {rows}
		ON CONFLICT DO NOTHING RETURNING bank, key, cause, detail`)
	pg.Each(in.t.Tx, func(r rejectionRow) {
		ids := []string{}
		if r.Key != "" {
			ids = append(ids, r.Key)
		}
		in.counts.Rejected++
		in.t.Emit(r.Bank, "retain.rejected", map[string]any{"event_ids": ids, "cause": r.Cause, "error": r.Detail})
	}, sql, args...)
	return in.t.Flush(ctx)
}

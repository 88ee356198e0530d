package persistence

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// Forgotten counts what forgetting erased.
type Forgotten struct {
	Events       int `json:"events"`
	Facts        int `json:"facts"`
	Observations int `json:"observations"`
}

// Forget erases a document, or the whole bank if none is named, and drops on
// arrival what of it was published by the given time, on the broker's clock.
func (w *Writer) Forget(ctx context.Context, bank, document string, published time.Time) (Forgotten, []Request, error) {
	var gone Forgotten
	requests, err := w.change(ctx, bulk, []string{bank}, func(t *tx) (err error) {
		if document == "" {
			gone, err = t.forgetBank(ctx, bank)
		} else {
			gone, err = t.forgetDocument(ctx, bank, document)
		}
		if err != nil {
			return err
		}
		t.exec(`INSERT INTO cutoffs AS c (bank, document, forgotten) VALUES ($1, $2, $3)
			ON CONFLICT (bank, document) DO UPDATE SET forgotten = greatest(c.forgotten, $3), stated = NULL, parts = NULL`,
			bank, documentKey{bank, document}.hash(), published.UnixNano())
		// An operation that was waiting for what is gone has only to end.
		for request, op := range t.ops {
			if op.Failed || op.NotBefore.After(t.now) {
				t.wake(request)
			}
		}
		data := map[string]any{"events": gone.Events, "facts": gone.Facts, "observations": gone.Observations}
		if document == "" {
			t.emit(bank, "bank.deleted", data)
		} else {
			data["document_id"] = document
			t.emit(bank, "document.deleted", data)
		}
		return nil
	})
	return gone, requests, err
}

// count queues a statement, and stores how many rows it touched.
func (t *tx) count(into *int, sql string, args ...any) {
	t.row(sql, args...).Exec(func(tag pgconn.CommandTag) error {
		*into = int(tag.RowsAffected())
		return nil
	})
}

func (t *tx) forgetBank(ctx context.Context, bank string) (Forgotten, error) {
	var gone Forgotten
	t.warnRounds(bank)
	t.exec(`DELETE FROM chunks WHERE event IN (SELECT id FROM events WHERE bank = $1)`, bank)
	t.exec(`DELETE FROM evidence WHERE fact IN (SELECT id FROM facts WHERE bank = $1)`, bank)
	t.count(&gone.Events, `DELETE FROM events WHERE bank = $1`, bank)
	t.count(&gone.Facts, `DELETE FROM facts WHERE bank = $1`, bank)
	// Each half of these two tables has an index of its own.
	t.count(&gone.Observations, `DELETE FROM observations WHERE bank = $1 AND superseded_by IS NULL`, bank)
	t.exec(`DELETE FROM observations WHERE bank = $1 AND superseded_by IS NOT NULL`, bank)
	t.exec(`DELETE FROM tasks WHERE bank = $1 AND kind <> 'webhook' AND gave_up_at IS NULL`, bank)
	t.exec(`DELETE FROM tasks WHERE bank = $1 AND kind <> 'webhook' AND gave_up_at IS NOT NULL`, bank)
	t.exec(`DELETE FROM cutoffs WHERE bank = $1 AND document <> ''`, bank)
	for _, table := range []string{"embeddings", "mental_models", "rejections", "versions"} {
		t.exec(`DELETE FROM `+table+` WHERE bank = $1`, bank)
	}
	t.exec(`UPDATE banks SET duplicate = 0 WHERE bank = $1`, bank)
	err := t.flush(ctx)
	return gone, err
}

func (t *tx) forgetDocument(ctx context.Context, bank, document string) (Forgotten, error) {
	const events = `FROM events WHERE bank = $1 AND document = $2 AND document <> ''`
	var chunks []int64
	var deleted int
	collect(t, &chunks, `SELECT id FROM chunks WHERE event IN (SELECT id `+events+`)`, bank, document)
	t.count(&deleted, `DELETE `+events, bank, document)
	t.exec(`DELETE FROM versions WHERE bank = $1 AND document = $2`, bank, documentKey{bank, document}.hash())
	if err := t.forgetRejections(ctx, bank, document); err != nil {
		return Forgotten{}, err
	}
	gone, err := t.erase(ctx, bank, chunks)
	gone.Events = deleted
	return gone, err
}

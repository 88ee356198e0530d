package erase

import (
	"context"
	"time"

	"github.com/retaind/retaind/persistence/internal/journal"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
)

// DocumentHash is how cutoffs and versions name a document, whose id must not
// outlive its forgetting. With no document it stands for the whole bank.
func DocumentHash(document string) []byte {
	if document == "" {
		return []byte{}
	}
	return pg.Digest(document)
}

// Forget erases a document, or the whole bank if none is named. It leaves a
// cutoff, so that intake drops what of it was published by the given time.
func Forget(ctx context.Context, db *queue.DB, bank, document string, published time.Time) (Counts, []queue.Request, error) {
	var gone Counts
	requests, err := db.Change(ctx, pg.Bulk, []string{bank}, func(t *queue.Tx) (err error) {
		t.Keep(journal.Entry{Forget: &journal.Forget{Bank: bank, Document: document, Published: published}})
		if document == "" {
			gone, err = forgetBank(ctx, t, bank)
		} else {
			gone, err = forgetDocument(ctx, t, bank, document)
		}
		if err != nil {
			return err
		}
		t.Exec(`INSERT INTO cutoffs AS c (bank, document, forgotten) VALUES ($1, $2, $3)
			ON CONFLICT (bank, document) DO UPDATE SET forgotten = greatest(c.forgotten, $3), stated = NULL, parts = NULL`,
			bank, DocumentHash(document), published.UnixNano())
		wakeWaiting(t)
		data := gone.outcome()
		if document == "" {
			t.Emit(bank, "bank.deleted", data)
		} else {
			data["document_id"] = document
			t.Emit(bank, "document.deleted", data)
		}
		return nil
	})
	return gone, requests, err
}

// wakeWaiting wakes the operations that may be waiting for a task that is now gone. A round ends them.
func wakeWaiting(t *queue.Tx) {
	for request, op := range t.Operations {
		if op.Failed || op.NotBefore.After(t.Now) {
			t.Wake(request)
		}
	}
}

func forgetBank(ctx context.Context, t *queue.Tx, bank string) (Counts, error) {
	var gone Counts
	t.MarkErased(bank)
	t.Exec(`DELETE FROM chunks WHERE event IN (SELECT id FROM events WHERE bank = $1)`, bank)
	t.Exec(`DELETE FROM evidence WHERE fact IN (SELECT id FROM facts WHERE bank = $1)`, bank)
	t.Count(&gone.Events, `DELETE FROM events WHERE bank = $1`, bank)
	t.Count(&gone.Facts, `DELETE FROM facts WHERE bank = $1`, bank)
	// Each half of these two tables has an index of its own.
	t.Count(&gone.Observations, `DELETE FROM observations WHERE bank = $1 AND superseded_by IS NULL`, bank)
	t.Exec(`DELETE FROM observations WHERE bank = $1 AND superseded_by IS NOT NULL`, bank)
	t.Exec(`DELETE FROM tasks WHERE bank = $1 AND kind <> 'webhook' AND gave_up_at IS NULL`, bank)
	t.Exec(`DELETE FROM tasks WHERE bank = $1 AND kind <> 'webhook' AND gave_up_at IS NOT NULL`, bank)
	t.Exec(`DELETE FROM cutoffs WHERE bank = $1 AND document <> ''`, bank)
	for _, table := range []string{"deletions", "embeddings", "mental_models", "rebuilds", "rejections", "versions"} {
		t.Exec(`DELETE FROM `+table+` WHERE bank = $1`, bank)
	}
	t.Exec(`UPDATE banks SET duplicate = 0 WHERE bank = $1`, bank)
	err := t.Flush(ctx)
	return gone, err
}

func forgetDocument(ctx context.Context, t *queue.Tx, bank, document string) (Counts, error) {
	const events = `FROM events WHERE bank = $1 AND document = $2 AND document <> ''`
	var chunks []int64
	var deleted int
	pg.Collect(t.Tx, &chunks, `SELECT id FROM chunks WHERE event IN (SELECT id `+events+`)`, bank, document)
	t.Count(&deleted, `DELETE `+events, bank, document)
	t.Exec(`DELETE FROM versions WHERE bank = $1 AND document = $2`, bank, DocumentHash(document))
	if err := forgetRejections(ctx, t, bank, document); err != nil {
		return Counts{}, err
	}
	gone, err := Chunks(ctx, t, bank, chunks)
	gone.Events = deleted
	return gone, err
}

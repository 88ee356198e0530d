package persistence

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/retaind/retaind/policy"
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
			ON CONFLICT (bank, document) DO UPDATE SET forgotten = greatest(c.forgotten, $3), stated = NULL`,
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
	for _, table := range []string{"embeddings", "mental_models", "rejections"} {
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
	// A body that could not be parsed belongs to the document if it names it,
	// whether or not its encoder escapes what Go's does.
	quoted, _ := json.Marshal(document) // a string always encodes
	t.exec(`DELETE FROM rejections WHERE bank = $1
		AND (document = $2 OR document = '' AND (position($3 IN body) > 0 OR position($4 IN body) > 0))`,
		bank, document, quoted, []byte(`"`+document+`"`))
	if err := t.flush(ctx); err != nil {
		return Forgotten{}, err
	}
	gone, err := t.erase(ctx, bank, chunks)
	gone.Events = deleted
	return gone, err
}

// erase deletes chunks of documents, and everything that may hold their text:
// the facts that cite them, the observations that drew on those, along with
// their history and successors, and the answers that drew on these. What those
// also drew on is owed again, so that it is rebuilt.
func (t *tx) erase(ctx context.Context, bank string, chunks []int64) (Forgotten, error) {
	if len(chunks) == 0 {
		return Forgotten{}, nil
	}
	var facts, sources, observations []int64
	t.exec(`DELETE FROM chunks WHERE id = ANY($1)`, chunks)
	t.each(func(rows pgx.Rows) error {
		var id int64
		var cited []int64
		err := rows.Scan(&id, &cited)
		facts, sources = append(facts, id), append(sources, cited...)
		return err
	}, `DELETE FROM facts WHERE in_document AND sources && $1::bigint[] RETURNING id, sources`, chunks)
	if err := t.flush(ctx); err != nil {
		return Forgotten{}, err
	}

	var reread, regroup []int64
	collect(t, &reread, `SELECT id FROM chunks WHERE id = ANY($1)`, sources)
	collect(t, &observations, `WITH RECURSIVE lineage (id) AS (
			SELECT observation FROM evidence WHERE fact = ANY($2)
			UNION
			SELECT kin.id FROM lineage l, LATERAL (
				SELECT superseded_by AS id FROM observations WHERE id = l.id AND superseded_by IS NOT NULL
				UNION ALL SELECT id FROM observations WHERE bank = $1 AND superseded_by = l.id) kin)
		DELETE FROM observations WHERE id = ANY(ARRAY(SELECT id FROM lineage)) RETURNING id`, bank, facts)
	if err := t.flush(ctx); err != nil {
		return Forgotten{}, err
	}

	var refreshing []string
	collect(t, &regroup, `WITH cut AS (DELETE FROM evidence WHERE observation = ANY($1) RETURNING fact)
		SELECT id FROM facts WHERE id IN (SELECT fact FROM cut) ORDER BY id`, observations)
	t.exec(`WITH vectors AS (DELETE FROM embeddings WHERE id = ANY($1)) DELETE FROM tasks WHERE id = ANY($1)`,
		slices.Concat(chunks, facts, observations))
	if len(observations) > 0 {
		t.exec(`UPDATE mental_models SET answer = NULL, evidence = '{}', evidence_hash = NULL, refreshed_at = NULL
			WHERE bank = $1 AND evidence && $2::bigint[]`, bank, observations)
		t.oweRefreshes(&refreshing, []string{bank})
	}
	if err := t.flush(ctx); err != nil {
		return Forgotten{}, err
	}

	var again owed
	for _, id := range reread {
		again.add(t, policy.Extract, bank, id)
	}
	for _, id := range regroup {
		again.add(t, policy.Consolidate, bank, id)
	}
	again.insert(t)
	t.restate(reread)
	if len(refreshing) > 0 {
		t.owe(policy.Refresh, bank)
	}
	return Forgotten{Facts: len(facts), Observations: len(observations)}, nil
}

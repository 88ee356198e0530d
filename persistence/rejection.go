package persistence

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/retaind/retaind/memory"
)

type rejectionRow struct {
	Bank, Origin, Key, Document, Cause, Detail string
	Body                                       []byte
	Published                                  int64
}

func (in *intake) reject(d *Delivery, place string, r memory.Rejection) {
	published := d.Published.UnixNano()
	forgotten := func(document string) bool { return in.forgotten(d.Bank, document, published) }
	if !slices.ContainsFunc(documentsOf(r.DocumentID, r.Body), forgotten) {
		in.rejections = append(in.rejections, rejectionRow{d.Bank, d.Identity + "/" + place, r.ID, r.DocumentID, r.Cause, r.Detail, r.Body, published})
	}
}

// writeRejections stores the rejections, and reports those that are new.
func (in *intake) writeRejections(ctx context.Context) error {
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

// forgetRejections deletes the rejections that belong to a document.
func (t *tx) forgetRejections(ctx context.Context, bank, document string) error {
	var ids []int64
	t.each(func(rows pgx.Rows) error {
		var id int64
		var parsed string
		var body []byte
		err := rows.Scan(&id, &parsed, &body)
		if slices.Contains(documentsOf(parsed, body), document) {
			ids = append(ids, id)
		}
		return err
	}, `SELECT id, document, body FROM rejections WHERE bank = $1`, bank)
	if err := t.flush(ctx); err != nil {
		return err
	}
	t.exec(`DELETE FROM rejections WHERE id = ANY($1)`, ids)
	return t.flush(ctx)
}

// documentField finds a document_id in what may not be JSON: the value is in
// double quotes, in single ones, or bare.
var documentField = regexp.MustCompile(`(?i)document_id["']?\s*:\s*("(?:[^"\\]|\\.)*"|'[^']*'|[\w.-]+)`)

// documentsOf lists the documents that a rejection belongs to: the one that the
// parser got as far as reading, and any other that its body names.
func documentsOf(parsed string, body []byte) []string {
	documents := []string{parsed}
	// The body is read as the parser read it: UTF-16 by its mark, and without NUL.
	if text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), body); err == nil {
		body = text
	}
	for _, match := range documentField.FindAllSubmatch([]byte(memory.Clean(string(body))), -1) {
		var document string
		if json.Unmarshal(match[1], &document) != nil {
			document = strings.Trim(string(match[1]), `"'`)
		}
		documents = append(documents, memory.Clean(document))
	}
	return documents
}

package erase

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
)

// forgetRejections deletes the rejections that belong to a document.
func forgetRejections(ctx context.Context, t *queue.Tx, bank, document string) error {
	type rejection struct {
		ID       int64
		Document string
		Body     []byte
	}
	var ids []int64
	pg.Each(t.Tx, func(r rejection) {
		if slices.Contains(DocumentsOf(r.Document, r.Body), document) {
			ids = append(ids, r.ID)
		}
	}, `SELECT id, document, body FROM rejections WHERE bank = $1`, bank)
	if err := t.Flush(ctx); err != nil {
		return err
	}
	t.Exec(`DELETE FROM rejections WHERE id = ANY($1)`, ids)
	return t.Flush(ctx)
}

// documentField finds a document_id in what may not be JSON: the value is in
// double quotes, in single ones, or bare.
var documentField = regexp.MustCompile(`(?i)document_id["']?\s*:\s*("(?:[^"\\]|\\.)*"|'[^']*'|[\w.-]+)`)

// DocumentsOf lists the documents that a rejection belongs to: the one that the
// parser got as far as reading, and any other that its body names.
func DocumentsOf(parsed string, body []byte) []string {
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

package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/terms"
)

type bankChunk struct {
	memory.Chunk
	bank string
}

func chunkKeys(chunks []bankChunk) (banks []string, ids []int64) {
	for _, c := range chunks {
		banks, ids = append(banks, c.bank), append(ids, c.ID)
	}
	return banks, ids
}

// insertEvents parses generated messages, and writes the events and chunks that
// retaind's intake would. It skips ids that are taken, and returns the new chunks.
func insertEvents(ctx context.Context, tx pgx.Tx, messages []message, state string) ([]bankChunk, error) {
	n := len(messages)
	banks, keys, roles, names, texts := make([]string, n), make([]string, n), make([]string, n), make([]string, n), make([]string, n)
	words, times, hashes, fingerprints := make([]string, n), make([]time.Time, n), make([][]byte, n), make([][]byte, n)
	for i, m := range messages {
		parsed := memory.Parse(memory.Message{Bank: memory.EncodeBank(m.bank), Body: m.body, Identity: m.id})
		if len(parsed.Events) != 1 || len(memory.Split(parsed.Events[0].Content)) != 1 {
			return nil, fmt.Errorf("%s is not one event of one chunk", m.id)
		}
		e := parsed.Events[0]
		banks[i], keys[i], roles[i], names[i], texts[i], times[i], hashes[i] = parsed.Bank, e.ID, e.Role, e.Name, e.Content, e.Time, digest(e.Content)
		words[i] = terms.Words(parsed.Bank, memory.Readable(e.Content, true))
		if e.Fingerprint != [16]byte{} {
			fingerprints[i] = digest(parsed.Bank + string(e.Fingerprint[:]))
		}
	}
	rows, _ := tx.Query(ctx, `WITH new AS (
			SELECT nextval('ids') AS event, nextval('ids') AS chunk, u.*
			FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::timestamptz[], $7::bytea[], $8::bytea[], $11::text[])
				WITH ORDINALITY u (bank, key, role, name, text, time, hash, fingerprint, terms, i)
			WHERE (SELECT true FROM events WHERE bank = u.bank AND key = u.key) IS NULL),
		e AS (INSERT INTO events (id, bank, key, state, role, name, context, document, time, utc_offset, content_hash, fingerprint, published, last_seen)
			SELECT event, bank, key, $9, role, name, '', '', time, 0, hash, fingerprint, $10, $10 FROM new),
		c AS (INSERT INTO chunks (id, event, position, event_bank, text, terms) SELECT chunk, event, 0, bank, text, terms::tsvector FROM new)
		SELECT i - 1, chunk FROM new`, banks, keys, roles, names, texts, times, hashes, fingerprints, state, time.Now().UnixNano(), words)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (bankChunk, error) { // and the query's error
		var i, id int64
		err := row.Scan(&i, &id)
		return bankChunk{memory.Chunk{ID: id, Text: texts[i], Role: roles[i], Name: names[i], Time: times[i]}, banks[i]}, err
	})
}

func digest(text string) []byte {
	sum := sha256.Sum256([]byte(text))
	return sum[:16]
}

// insertFacts takes [factRows.args].
const insertFacts = `INSERT INTO facts (id, bank, text, speaker, sources, terms, time, stated_at, in_document)
	SELECT nextval('ids'), bank, text, speaker, sources::bigint[], terms::tsvector, time, stated_at, false
	FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::timestamptz[], $7::timestamptz[])
		u (bank, text, speaker, sources, terms, time, stated_at)`

type factRows struct {
	banks, texts, speakers, sources, terms []string
	times, stated                          []time.Time
}

func (r *factRows) add(bank string, facts []memory.Fact) {
	for _, f := range facts {
		sources := make([]string, len(f.Sources))
		for i, id := range f.Sources {
			sources[i] = strconv.FormatInt(id, 10)
		}
		r.banks, r.texts, r.speakers = append(r.banks, bank), append(r.texts, f.Text), append(r.speakers, f.Speaker)
		r.sources, r.terms = append(r.sources, "{"+strings.Join(sources, ",")+"}"), append(r.terms, terms.Vector(bank, f.Text))
		r.times, r.stated = append(r.times, f.Time), append(r.stated, f.StatedAt)
	}
}

func (r *factRows) args() []any {
	return []any{r.banks, r.texts, r.speakers, r.sources, r.terms, r.times, r.stated}
}

// batches yields the messages n at a time.
func batches(messages iter.Seq[message], n int) iter.Seq[[]message] {
	return func(yield func([]message) bool) {
		var batch []message
		for m := range messages {
			if batch = append(batch, m); len(batch) == n {
				if !yield(batch) {
					return
				}
				batch = nil
			}
		}
		if len(batch) > 0 {
			yield(batch)
		}
	}
}

package archive

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/persistence/internal/kinds"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/terms"
	"github.com/retaind/retaind/policy"
)

var events = section{
	name:      "event",
	newRecord: func() record { return &event{} },
	export: `SELECT id AS number, key AS id, coalesce(original, parts.text, '') AS content, role, name, context, document AS document_id,
			time AS timestamp, utc_offset, tags, metadata, published AS published_at, last_seen AS last_seen_at, duplicate_of, replaced, failed,
			encode(content_hash, 'hex') AS content_hash, encode(fingerprint, 'hex') AS fingerprint, parts.chunks
		FROM events e, LATERAL (
			SELECT string_agg(text, '' ORDER BY position, start) AS text, json_agg(json_build_object('number', id, 'position', position, 'start', start,
				'text', text, 'hash', encode(hash, 'hex'), 'unindexed', terms IS NULL, 'work', ` + workOf(policy.Extract, "c.id") + `) ORDER BY position, start) AS chunks
			FROM chunks c WHERE event = e.id) parts
		WHERE bank = $1 ORDER BY e.id`,
	insert: []string{
		`INSERT INTO events (id, bank, key, state, replaced, duplicate_of, role, name, context, document, time, utc_offset, tags, metadata,
				content_hash, fingerprint, published, last_seen, original, failed)
			SELECT s.id, $1, key, state, replaced, duplicate_of, role, name, context, document, time, utc_offset, tags, (doc->>'metadata')::json,
				content_hash, fingerprint, published, last_seen, original, failed FROM ` + staged("event", "events"),
		`INSERT INTO chunks (id, event_bank, event, position, start, hash, text, terms)
			SELECT s.id, CASE WHEN terms IS NOT NULL THEN $1 END, ` + newID("s.parent") + `, position, start, hash, text, terms FROM ` + staged("chunk", "chunks"),
	},
}

type event struct {
	tagged
	Number     int64     `json:"number"`
	ID         string    `json:"id"`
	Content    string    `json:"content"`
	Role       string    `json:"role,omitempty"`
	Name       string    `json:"name,omitempty"`
	Context    string    `json:"context,omitempty"`
	DocumentID string    `json:"document_id,omitempty"`
	Timestamp  time.Time `json:"timestamp"`
	zoned
	Tags        []string        `json:"tags,omitempty"`
	Metadata    json.RawMessage `json:"metadata,omitempty"`
	PublishedAt nanos           `json:"published_at"`
	LastSeenAt  nanos           `json:"last_seen_at"`
	DuplicateOf string          `json:"duplicate_of,omitempty"`
	Replaced    bool            `json:"replaced,omitempty"`
	Failed      bool            `json:"failed,omitempty"`
	ContentHash hash            `json:"content_hash"`
	Fingerprint hash            `json:"fingerprint,omitempty"`
	Chunks      []chunk         `json:"chunks,omitempty"`
}

type chunk struct {
	Number   int64 `json:"number"`
	Position int32 `json:"position,omitempty"`
	Start    int32 `json:"start,omitempty"`
	// Text is left out where it is the event's whole content.
	Text      *string `json:"text,omitempty"`
	Hash      hash    `json:"hash,omitempty"`
	Unindexed bool    `json:"unindexed,omitempty"`
	Work      *work   `json:"work,omitempty"`
}

func (e *event) tidy(bank string) {
	e.Fingerprint = e.portableFingerprint(bank)
	e.moveInto(&e.Timestamp)
	if text(e.Metadata) == nil {
		e.Metadata = nil
	}
	if len(e.Chunks) == 1 && *e.Chunks[0].Text == e.Content {
		e.Chunks[0].Text = nil
	}
}

// portableFingerprint finds the memory.Event's fingerprint among those that it may have had. The
// stored one is hashed with the bank, and a file must not be able to plant one of another bank.
func (e *event) portableFingerprint(bank string) hash {
	if len(e.Fingerprint) == 0 {
		return nil
	}
	id, _, _ := strings.Cut(strings.TrimPrefix(e.ID, "turn-"), "@")
	ofTurn, _ := hex.DecodeString(id) // any other id fails the comparison below
	for _, candidate := range [][]byte{
		pg.Digest("event", e.Content, e.Role, e.Name, e.DocumentID, ""),
		pg.Digest("event", e.Content, e.Role, e.Name, e.DocumentID, strconv.FormatInt(e.Timestamp.UnixMicro(), 10)),
		ofTurn,
	} {
		if bytes.Equal(pg.Digest(bank, string(candidate)), e.Fingerprint) {
			return candidate
		}
	}
	return nil // some of its content was deleted, and the record of that keeps it out
}

func (e *event) stage(s *stager) {
	s.requireName("id", e.ID)
	s.require(len(e.DocumentID) <= maxNameBytes, "its document_id is too long")
	s.require(len(e.ContentHash) > 0, "it has no content_hash")
	s.require((len(e.Chunks) == 0) == (e.Replaced || e.DuplicateOf != ""), "an event has chunks unless it is a duplicate or was replaced")
	s.require(text(e.Metadata) == nil || e.Metadata[0] == '{', "its metadata is not an object")

	var readable strings.Builder
	state := "ok"
	for _, c := range e.Chunks {
		if c.Text == nil {
			c.Text = &e.Content
		}
		readable.WriteString(*c.Text)
		row := columns{"position": c.Position, "start": c.Start, "hash": c.Hash.bytea(), "text": *c.Text}
		if !c.Unindexed {
			row["terms"] = terms.Words(s.bank, *c.Text)
		}
		s.addNumbered("chunk", c.Number, e.Number, nil, row)
		s.addWork(policy.Extract, c.Number, c.Work)
		if c.Work != nil && c.Work.GaveUpAt.IsZero() {
			state = "pending"
		} else if c.Work != nil && state == "ok" {
			state = "gave_up"
		}
	}
	row := columns{
		"key": e.ID, "key_hash": hash(pg.Digest(e.ID)).bytea(), "state": state, "replaced": e.Replaced, "role": e.Role, "name": e.Name,
		"context": e.Context, "document": e.DocumentID, "time": s.time("timestamp", e.Timestamp), "utc_offset": offsetOf(e.Timestamp),
		"tags": tagsOf(e.Tags), "metadata": text(e.Metadata), "content_hash": e.ContentHash.bytea(),
		"published": int64(e.PublishedAt), "last_seen": int64(e.LastSeenAt), "failed": e.Failed,
	}
	if e.DuplicateOf != "" {
		row["state"], row["duplicate_of"] = "duplicate", e.DuplicateOf
	}
	if len(e.Fingerprint) > 0 {
		row["fingerprint"] = hash(pg.Digest(s.bank, string(e.Fingerprint))).bytea()
	}
	if len(e.Chunks) > 0 && readable.String() != e.Content {
		row["original"] = e.Content
	}
	s.addNumbered("event", e.Number, 0, nil, row)
	s.counts.Events++
}

func tagsOf(tags []string) json.RawMessage { return json.RawMessage(kinds.TagsJSON(tags)) }

var rejections = section{
	name:      "rejection",
	newRecord: func() record { return &rejection{} },
	export: `SELECT key AS id, document AS document_id, origin, cause, detail AS error, replace(encode(body, 'base64'), E'\n', '') AS body_base64,
			published AS published_at, created_at FROM rejections r WHERE bank = $1 ORDER BY r.id`,
	insert: []string{`INSERT INTO rejections (bank, origin, key, document, cause, detail, body, published, created_at)
		SELECT $1, origin, key, document, cause, detail, coalesce(body, ''), published, created_at FROM ` + staged("rejection", "rejections") + `
		ORDER BY line ON CONFLICT DO NOTHING`},
}

type rejection struct {
	tagged
	ID          string    `json:"id,omitempty"`
	DocumentID  string    `json:"document_id,omitempty"`
	Origin      string    `json:"origin"`
	Cause       string    `json:"cause"`
	Error       string    `json:"error"`
	Body        []byte    `json:"body_base64"`
	PublishedAt nanos     `json:"published_at"`
	CreatedAt   time.Time `json:"created_at"`
}

func (r *rejection) stage(s *stager) {
	s.requireName("origin", r.Origin)
	s.add("rejection", columns{
		"origin": r.Origin, "key": r.ID, "document": r.DocumentID, "cause": r.Cause, "detail": r.Error, "body": hash(r.Body).bytea(),
		"published": int64(r.PublishedAt), "created_at": s.time("created_at", r.CreatedAt),
	})
}

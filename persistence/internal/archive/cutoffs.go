package archive

import (
	"slices"
	"time"

	"github.com/retaind/retaind/persistence/internal/erase"
)

// The sections in this file hold no text. They keep what was deleted, forgotten or replaced from coming back.

var deletions = section{
	name:      "deletion",
	newRecord: func() record { return &deletion{} },
	export: `SELECT encode(content, 'hex') AS content_hash, encode(key, 'hex') AS id_hash, encode(speaker, 'hex') AS speaker_hash,
			extent, time AS timestamp, last_seen AS last_seen_at FROM deletions WHERE bank = $1 ORDER BY content, key`,
	insert: []string{`INSERT INTO deletions (bank, content, key, speaker, extent, time, last_seen)
		SELECT $1, content, key, speaker, extent, time, last_seen FROM ` + staged("deletion", "deletions") + ` ON CONFLICT DO NOTHING`},
}

type deletion struct {
	tagged
	Content    hash         `json:"content_hash"`
	ID         hash         `json:"id_hash"`
	Speaker    hash         `json:"speaker_hash"`
	Extent     erase.Extent `json:"extent"`
	Timestamp  time.Time    `json:"timestamp"`
	LastSeenAt nanos        `json:"last_seen_at"`
}

func (d *deletion) stage(s *stager) {
	s.require(len(d.Content) > 0 && len(d.ID) > 0 && len(d.Speaker) > 0, "it lacks a hash")
	s.require(slices.Contains([]erase.Extent{erase.Corrected, erase.Part, erase.Whole}, d.Extent), "its extent is not corrected, part or whole")
	s.add("deletion", columns{
		"content": d.Content.bytea(), "key": d.ID.bytea(), "speaker": d.Speaker.bytea(), "extent": d.Extent,
		"time": s.time("timestamp", d.Timestamp), "last_seen": int64(d.LastSeenAt),
	})
}

var cutoffs = section{
	name:      "cutoff",
	newRecord: func() record { return &cutoff{} },
	export: `SELECT encode(document, 'hex') AS document_hash, forgotten AS forgotten_at, replaced AS replaced_at, stated, encode(parts, 'hex') AS parts_hash
		FROM cutoffs WHERE bank = $1 AND (forgotten <> 0 OR replaced <> 0) ORDER BY document`,
	insert: []string{`INSERT INTO cutoffs AS old (bank, document, forgotten, replaced, stated, parts)
		SELECT $1, coalesce(document, ''), forgotten, replaced, stated, parts FROM ` + staged("cutoff", "cutoffs") + `
		ON CONFLICT (bank, document) DO UPDATE SET forgotten = greatest(old.forgotten, excluded.forgotten),
			replaced = excluded.replaced, stated = excluded.stated, parts = excluded.parts`},
}

type cutoff struct {
	tagged
	Document    hash      `json:"document_hash,omitempty"`
	ForgottenAt nanos     `json:"forgotten_at,omitempty"`
	ReplacedAt  nanos     `json:"replaced_at,omitempty"`
	Stated      time.Time `json:"stated,omitzero"`
	Parts       hash      `json:"parts_hash,omitempty"`
}

func (c *cutoff) stage(s *stager) {
	s.add("cutoff", columns{
		"key": c.Document, "document": c.Document.bytea(), "forgotten": int64(c.ForgottenAt), "replaced": int64(c.ReplacedAt),
		"stated": s.optionalTime("stated", c.Stated), "parts": c.Parts.bytea(),
	})
}

var versions = section{
	name:      "version",
	newRecord: func() record { return &version{} },
	export: `SELECT encode(document, 'hex') AS document_hash, encode(id, 'hex') AS id_hash, encode(parts, 'hex') AS parts_hash
		FROM versions WHERE bank = $1 ORDER BY document, id`,
	insert: []string{`INSERT INTO versions (bank, document, id, parts)
		SELECT $1, document, r.id, parts FROM ` + staged("version", "versions") + ` ON CONFLICT DO NOTHING`},
}

type version struct {
	tagged
	Document hash `json:"document_hash"`
	ID       hash `json:"id_hash"`
	Parts    hash `json:"parts_hash"`
}

func (v *version) stage(s *stager) {
	s.require(len(v.Document) > 0 && len(v.ID) > 0 && len(v.Parts) > 0, "it lacks a hash")
	s.add("version", columns{"document": v.Document.bytea(), "id": v.ID.bytea(), "parts": v.Parts.bytea()})
}

var rebuilds = section{
	name:      "rebuild",
	newRecord: func() record { return &rebuild{} },
	export:    `SELECT since AS number FROM rebuilds WHERE bank = $1`,
	insert: []string{`INSERT INTO rebuilds (bank, since) SELECT $1, s.id FROM ` + staged("rebuild", "rebuilds") + `
		ON CONFLICT (bank) DO UPDATE SET since = excluded.since`},
}

type rebuild struct {
	tagged
	Number int64 `json:"number"`
}

func (r *rebuild) stage(s *stager) { s.addNumbered("rebuild", r.Number, 0, nil, columns{"key": ""}) }

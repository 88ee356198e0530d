package erase

import (
	"strings"
	"time"

	"github.com/retaind/retaind/persistence/internal/journal"
	"github.com/retaind/retaind/persistence/internal/pg"
)

// An Extent is how much of an event a [Deletion] removed.
type Extent = string

// The extents.
const (
	// Corrected withdrew a chunk, whose text the event still shows as it was sent.
	Corrected Extent = "corrected"
	// Part withdrew a chunk, and kept none of its text.
	Part Extent = "part"
	// Whole deleted the event.
	Whole Extent = "whole"
)

// A Deletion is a row of that table, by which intake knows what was deleted when it is sent again.
type Deletion struct {
	Bank                  string
	Content, Key, Speaker []byte
	Extent                Extent
	Time                  time.Time
	LastSeen              int64
}

// SpeakerHash is a [Deletion]'s Speaker.
func SpeakerHash(document, role, name string) []byte { return pg.Digest(document, role, name) }

// eventColumns are those of an [event], from the row e.
const eventColumns = `e.id, e.key, e.document, e.role, e.name, e.time, e.published, e.last_seen, e.content_hash`

type event struct {
	ID, Published, LastSeen   int64
	Key, Document, Role, Name string
	Time                      time.Time
	ContentHash               []byte
}

func (ev event) deletion(bank string, extent Extent, content []byte) Deletion {
	key := ev.Key
	if strings.HasPrefix(key, "turn-") {
		key, _, _ = strings.Cut(key, "@") // intake added that to a repeated turn's id
	}
	return Deletion{
		Bank: bank, Content: content, Key: pg.Digest(key), Speaker: SpeakerHash(ev.Document, ev.Role, ev.Name),
		Extent: extent, Time: ev.Time, LastSeen: ev.LastSeen,
	}
}

func (e *erasure) record(deletions []Deletion) {
	for _, d := range deletions {
		e.item.Deletions = append(e.item.Deletions, journal.Deletion(d))
	}
	pg.Write(e.t.Tx, deletions, `INSERT INTO deletions AS d (bank, content, key, speaker, extent, time, last_seen)
		SELECT DISTINCT ON (content, key) bank, content, key, speaker, extent, time, last_seen FROM {rows}
		ON CONFLICT (bank, content, key) DO UPDATE
			SET extent = greatest(d.extent, excluded.extent), last_seen = greatest(d.last_seen, excluded.last_seen)`)
}

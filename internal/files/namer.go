package files

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/memory"
)

// The warnings for a file that replaces a document. Every such file gets one, as
// only the workers know what the document holds and what earlier runs have sent.
const (
	warnOfEdits = "this replaces a document. To change it later, add a version with a new id or timestamp at the end: " +
		"retaining the same files again with records edited, moved or left out can erase or repeat the document's events"
	warnOfNoID = "don't retain it twice: this replace has no id and no timestamp, so it can count on every run, and erase " +
		"what the document has gained since, including the file's own later events that have ids"
	warnOfTurns = "don't retain it twice: the turns that this replace erases would come back"
)

// A Namer gives an id to each event and version that has none. The ids are stored,
// so changing a recipe would make the files that users have retained count again.
type Namer struct {
	documents map[documentKey]*document // those that the files replace
	hasTurns  map[documentKey]bool
}

// A documentKey is a hash of a bank and a document, as files may name millions.
type documentKey [16]byte

type document struct {
	// latest stands for the last version. It is part of the ids of the appends after
	// it, so that they are retained again when an edited version has erased them.
	latest string
	// repeats is set by a version that can count on every run. The versions after it
	// then get new ids on every run, or the document would end on an early one.
	repeats bool
	// uses has the last version that the files sent under each id.
	uses map[string]use
}

type use struct{ sentAs, text string }

// NewNamer returns a Namer for one run.
func NewNamer() *Namer {
	return &Namer{documents: map[documentKey]*document{}, hasTurns: map[documentKey]bool{}}
}

// name names one event that appends, or all those of a version.
func (n *Namer) name(bank string, events []memory.Event, warn func(string)) {
	first := &events[0]
	sum := sha256.Sum256([]byte(bank + "\x00" + first.DocumentID))
	key := documentKey(sum[:])
	d := cmp.Or(n.documents[key], &document{})
	switch {
	case first.Version > 0:
		n.documents[key] = d
		if renewed := d.nameVersion(events); n.hasTurns[key] && !renewed {
			warn(warnOfTurns)
		}
		if d.repeats {
			warn(warnOfNoID)
		} else {
			warn(warnOfEdits)
		}
	case first.Turn:
		n.hasTurns[key] = true
	case unnamed(first.ID):
		first.ID = eventID(first, d.latest)
	}
}

// nameVersion reports whether the version got an id that is new on every run.
func (d *document) nameVersion(events []memory.Event) (renew bool) {
	id, text := events[0].VersionID, textID(events)
	bare := unnamed(id) && events[0].Time.IsZero()
	renew = d.repeats || bare && slices.ContainsFunc(events, func(e memory.Event) bool { return e.Turn || unnamed(e.ID) })
	switch {
	case renew:
		id = recordID(rand.Text())
	case bare:
		id = "" // Its items have ids, by which the workers know it.
	case unnamed(id):
		id = d.distinguish(recordID(events[0].Time.UTC().Format(time.RFC3339Nano)), text)
	default:
		id = d.distinguish(id, text)
	}
	d.latest, d.repeats = recordID(id, text), d.repeats || bare
	for i := range events {
		e := &events[i]
		if e.VersionID = id; unnamed(e.ID) {
			e.ID = eventID(e, id)
		} else if renew {
			e.Listed = true // Only a list can carry the new id beside the event's own.
		}
	}
	return renew
}

// distinguish gives each of the versions that share an id one of its own. That is
// made from the version before, so that an edit of one makes those after it count too.
func (d *document) distinguish(id, text string) string {
	last, used := d.uses[id]
	if !used {
		last.sentAs = id
	} else if last.text != text {
		last.sentAs = recordID(last.sentAs, last.text)
	}
	if d.uses == nil {
		d.uses = map[string]use{}
	}
	d.uses[id] = use{last.sentAs, text}
	return last.sentAs
}

// noID is given to memory.Parse as the id of last resort, to show which events have none.
var noID = rand.Text()

func unnamed(id string) bool { return strings.HasPrefix(id, noID) }

// eventID names an event after what it says, and not after its file or line.
func eventID(e *memory.Event, salt string) string {
	return recordID(e.Content, e.Role, e.Name, e.DocumentID, e.Time.UTC().Format(time.RFC3339Nano)+salt)
}

// textID names several events after what they say.
func textID(events []memory.Event) string {
	texts := make([]string, len(events))
	for i, e := range events {
		if texts[i] = e.ID + "\x00" + e.Content; unnamed(e.ID) {
			texts[i] = eventID(&e, "")
		}
	}
	slices.Sort(texts)
	return recordID(texts...)
}

func recordID(fields ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(fields, "\x00")))
	return fmt.Sprintf("rec-%x", sum[:16])
}

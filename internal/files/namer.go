package files

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/retaind/retaind/memory"
)

// A Namer gives ids to the events and versions of some files, so that a second run leaves
// the memory as the first did. Either no version of a document counts on that
// run or, from some version on, the document is renewed: all of them count, and
// the appends that they erase are retained again.
type Namer struct {
	run       string
	documents map[[sha256.Size]byte]*document // those that the files replace
	// chats holds documents that turns were appended to. Its size is fixed, as a
	// file may have millions, so one can push out another.
	chats [1 << 16]uint64
	// atRisk counts the current file's appends that a second run would erase and not restore.
	atRisk int
	// undone is set if a second run would bring back turns that the current file erases.
	undone bool
}

type document struct {
	renewed bool
	// latest stands for the last version, and is part of the ids of the appends
	// after it. Those are then retained again when an edited version erases them.
	latest string
	// versions has the last that was sent under each id, or under none.
	versions map[string]version
}

type version struct{ sentAs, parts string }

// NewNamer returns a Namer for one run.
func NewNamer() *Namer {
	return &Namer{run: rand.Text(), documents: map[[sha256.Size]byte]*document{}}
}

// name names one event that appends, or all those of a version.
func (n *Namer) name(bank string, events []memory.Event) {
	for i := range events {
		// Some editors save an accent as a character of its own.
		e := &events[i]
		e.Content, e.Role, e.Name = norm.NFC.String(e.Content), norm.NFC.String(e.Role), norm.NFC.String(e.Name)
	}
	first := &events[0]
	key := sha256.Sum256([]byte(bank + "\x00" + first.DocumentID))
	chat := binary.BigEndian.Uint64(key[:])
	slot, d := &n.chats[chat%uint64(len(n.chats))], cmp.Or(n.documents[key], &document{})
	switch {
	case first.Version > 0:
		n.documents[key] = d
		n.nameVersion(d, events)
		n.undone = n.undone || *slot == chat && !d.renewed
	case first.Turn:
		*slot = chat
	case unnamed(first.ID):
		first.ID = eventID(first, d.latest)
	case d.renewed:
		n.atRisk++
	}
}

func (n *Namer) nameVersion(d *document, events []memory.Event) {
	first := events[0]
	id, stated, anonymous := first.VersionID, first.Time, false
	if unnamed(id) {
		id = ""
	}
	texts := make([]string, len(events))
	for i, e := range events {
		if !e.Time.Equal(first.Time) {
			stated = time.Time{}
		}
		anonymous = anonymous || e.Turn || unnamed(e.ID)
		if unnamed(e.ID) {
			texts[i] = eventID(&e, "")
		} else {
			texts[i] = e.ID + "\x00" + e.Content
		}
	}
	slices.Sort(texts)
	parts, whole := recordID(texts...), !first.Listed && !first.Turn

	// With no id and no timestamp, the order of publishing is all that places a
	// version. Of these, only a list of named items is known while it is current.
	bare, hasBare := d.versions[""]
	d.renewed = d.renewed || id == "" && stated.IsZero() && anonymous || hasBare && (id != "" || !stated.IsZero() || bare.parts != parts)
	salt := ""
	if id == "" && !stated.IsZero() {
		id = d.distinguish(recordID(stated.UTC().Format(time.RFC3339Nano)), parts)
		salt = id
	} else if !whole {
		id = d.distinguish(id, parts)
	}
	if d.renewed {
		salt = cmp.Or(id, rand.Text()) + n.run
		id = recordID(salt)
	}
	d.latest = recordID(id, parts)
	for i := range events {
		e := &events[i]
		if unnamed(e.ID) {
			e.ID = eventID(e, salt)
		} else if whole && d.renewed {
			e.Listed = true // Its own id is known, and only a list has another.
		}
		e.VersionID = id
	}
}

// distinguish gives each of the versions that share an id one of its own.
func (d *document) distinguish(id, parts string) string {
	last, reused := d.versions[id]
	switch {
	case !reused || id == "":
		last.sentAs = id
	case last.parts != parts:
		last.sentAs = recordID(last.sentAs, last.parts) // If that one is edited, this one counts again too.
	}
	if d.versions == nil {
		d.versions = map[string]version{}
	}
	d.versions[id] = version{last.sentAs, parts}
	return last.sentAs
}

// warn says what a second run of the current file would get wrong.
func (n *Namer) warn(options Options) {
	if n.atRisk > 0 {
		options.notice(fmt.Sprintf("don't retain it twice: a replace would count again, and erase for good the appends after it that have ids (%d); "+
			"give the appends no id", n.atRisk))
	}
	if n.undone {
		options.notice("don't retain it twice: the turns that its replace erases would come back")
	}
	n.atRisk, n.undone = 0, false
}

func unnamed(id string) bool { return strings.HasPrefix(id, noID) }

// eventID names an event after what it says, and not after its file or line.
func eventID(e *memory.Event, salt string) string {
	return recordID(e.Content, e.Role, e.Name, e.DocumentID, e.Time.UTC().Format(time.RFC3339Nano)+salt)
}

func recordID(fields ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(fields, "\x00")))
	return fmt.Sprintf("rec-%x", sum[:16])
}

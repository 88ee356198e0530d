package records

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/retaind/retaind/memory"
)

// A namer gives ids to a file's events, so that a second run leaves the memory
// as the first did.
type namer struct {
	documents map[[sha256.Size]byte]document // those that the file replaces
	// atRisk counts the records that a second run would erase and not restore.
	atRisk int
}

// A document is what the file's versions of it, so far, mean for a second run.
type document struct {
	// renewed is set once every run replaces it anew.
	renewed bool
	// list is the latest list or conversation, with preference for one that has no id.
	list *version
}

type version struct {
	id     string
	parts  [sha256.Size]byte
	stated time.Time
}

// reopens reports whether v makes an earlier list count again on a second run:
// neither its id nor its timestamp then shows that it is an old one.
func (v version) reopens(list *version) bool {
	return list != nil && list.parts != v.parts && (list.id == "" || list.id == v.id) &&
		(list.stated.IsZero() || v.stated.IsZero() || list.stated.Equal(v.stated))
}

// name names one event that appends, or all those of a version.
func (n *namer) name(bank string, events []memory.Event) {
	first := events[0]
	key := sha256.Sum256([]byte(bank + "\x00" + first.DocumentID))
	d := n.documents[key]
	if first.Version == 0 {
		if d.renewed && !first.Turn && !strings.HasPrefix(first.ID, noID) {
			n.atRisk++
		}
		nameEvent(&events[0], d.renewed)
		return
	}

	v := version{id: first.VersionID, stated: first.Time}
	if strings.HasPrefix(v.id, noID) {
		v.id = ""
	}
	var parts []string
	for i := range events {
		e := &events[i]
		d.renewed = d.renewed || v.id == "" && (e.Turn || strings.HasPrefix(e.ID, noID) && e.Time.IsZero())
		if !e.Time.Equal(first.Time) {
			v.stated = time.Time{}
		}
		parts = append(parts, e.ID+"\x00"+e.Content)
	}
	slices.Sort(parts)
	v.parts = sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	d.renewed = d.renewed || v.reopens(d.list)
	if d.renewed && v.id != "" && (d.list == nil || d.list.id != v.id) {
		n.atRisk++
	}
	if (first.Listed || first.Turn) && (d.list == nil || d.list.id != "" || v.id == "") {
		d.list = &v
	}
	n.documents[key] = d
	for i := range events {
		events[i].VersionID = v.id
		nameEvent(&events[i], d.renewed)
	}
}

// nameEvent names an event after what it says, and not after its file or line.
// In a renewed document, such an id would keep the document from going back to an
// earlier text, and an append from coming back once a new version has erased it.
func nameEvent(e *memory.Event, renewed bool) {
	// Some editors save an accent as a character of its own.
	e.Content, e.Role, e.Name = norm.NFC.String(e.Content), norm.NFC.String(e.Role), norm.NFC.String(e.Name)
	switch {
	case !strings.HasPrefix(e.ID, noID):
	case renewed:
		e.ID = "rec-" + rand.Text()
	default:
		sum := sha256.Sum256([]byte(strings.Join([]string{e.Content, e.Role, e.Name, e.DocumentID, e.Time.UTC().Format(time.RFC3339Nano)}, "\x00")))
		e.ID = fmt.Sprintf("rec-%x", sum[:16])
	}
}

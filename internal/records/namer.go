package records

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/retaind/retaind/memory"
)

// A namer gives ids to a file's events, so that a second run leaves the memory
// as the first did.
type namer struct {
	// renewed holds the documents that every run replaces anew.
	renewed map[[sha256.Size]byte]bool
	// atRisk counts appends to those that a second run would erase and not restore.
	atRisk int
}

// name names an event after what it says, and not after its file or line.
func (n *namer) name(bank string, e *memory.Event) {
	// Some editors save an accent as a character of its own.
	e.Content, e.Role, e.Name = norm.NFC.String(e.Content), norm.NFC.String(e.Role), norm.NFC.String(e.Name)
	document, unnamed := sha256.Sum256([]byte(bank+"\x00"+e.DocumentID)), strings.HasPrefix(e.ID, noID)
	// A lasting id would keep a document from ever going back to an earlier
	// text, and an append from coming back once a new version has erased it.
	fresh := e.Version > 0 && e.Time.IsZero() || e.Version == 0 && n.renewed[document]
	switch {
	case unnamed && fresh:
		e.ID = "rec-" + rand.Text()
	case unnamed:
		sum := sha256.Sum256([]byte(strings.Join([]string{e.Content, e.Role, e.Name, e.DocumentID, e.Time.UTC().Format(time.RFC3339Nano)}, "\x00")))
		e.ID = fmt.Sprintf("rec-%x", sum[:16])
	case fresh && e.Version == 0 && !e.Turn:
		n.atRisk++
	}
	if e.Version > 0 && (e.Turn || unnamed && fresh) {
		n.renewed[document] = true
	}
}

package chat

import (
	"cmp"
	"regexp"
	"strings"
)

// WhatsApp is the name of the one format that is text. An entry starts on a line such as
//
//	30/05/2026, 09:00 - Ana: Hello          (Android)
//	[5/30/26, 9:00:00 AM] Ana: Hello        (iPhone)
const WhatsApp = "WhatsApp"

const whatsAppStamp = `(\d{1,4}[-/.]\d\d?[-/.]\d{2,4}),?[\s\pZ]([^\]\d]{0,12}\d\d?[:.]\d\d(?:[:.]\d\d)?[^\]\d-]{0,12}?)`

var (
	whatsAppEntry = regexp.MustCompile(`^[\p{Cf}]*(?:\[` + whatsAppStamp + `\]|` + whatsAppStamp + `\pZ[-–])\pZ(?:(.{1,80}?):(?:\pZ|$))?(.*)$`)
	whatsAppFile  = regexp.MustCompile(`(?i)whatsapp|^_chat\b`)
	iPhoneFile    = regexp.MustCompile(`^_chat\b`)
	yearFirst     = regexp.MustCompile(`^\d{4}`)
	// whatsAppNotice matches what the app wrote in place of media or beside a text. An iPhone marks that with U+200E.
	whatsAppNotice = regexp.MustCompile(`\A(?:\x{200e}.*|(?:<[^<>\n]*>|.+\.\w+ \(file attached\))(?m:$)|(?:This message was deleted|You deleted this message)\z)|` +
		`\x{200e}(?:<.*>|\w+ omitted)\z|<This message was edited>\z`)
	clockWords = regexp.MustCompile(`^(?:klo|kl\.?|um|à|às) `)
	clockDots  = regexp.MustCompile(`(\d)\.(\d)`)
	halfDay    = strings.NewReplacer("a. m.", "am", "p. m.", "pm")
	invisible  = regexp.MustCompile(`^~\pZ|[\x{200e}\x{200f}\x{202a}-\x{202e}]`)
)

// LikeWhatsApp reports whether the start of a text has entries of a WhatsApp export, and whether it surely
// is one. Logs and diaries have dated lines too, so unless the file's name says so, the text must start
// with an entry, most entries must have a speaker, and the year must come last.
func LikeWhatsApp(name, head string) (like, surely bool) {
	entries, spoken, fits := 0, 0, true
	for line := range strings.Lines(strings.TrimSpace(head)) {
		t, ok := WhatsAppEntry(strings.TrimSuffix(line, "\n"))
		if ok {
			entries++
		}
		if t.Name != "" {
			spoken++
		}
		fits = fits && entries > 0 && !yearFirst.MatchString(t.Time)
	}
	return spoken > 0, spoken > 0 && (whatsAppFile.MatchString(name) || fits && 2*spoken >= entries)
}

// WhatsAppEntry reads a line that starts an entry. Any other line continues the entry above it.
func WhatsAppEntry(line string) (t Turn, ok bool) {
	m := whatsAppEntry.FindStringSubmatch(line)
	if m == nil {
		return t, false
	}
	clock := halfDay.Replace(clockWords.ReplaceAllString(strings.Join(strings.Fields(m[2]+m[4]), " "), ""))
	return Turn{Time: m[1] + m[3] + " " + clockDots.ReplaceAllString(clock, "$1:$2"), Name: invisible.ReplaceAllString(m[5], ""), Text: m[6]}, true
}

// WhatsAppTurn finishes an entry, given all of its text.
func (r *Reader) WhatsAppTurn(entry Turn, text string) Turn {
	r.Format = WhatsApp
	if r.opening == "" {
		r.opening = cmp.Or(nameOf(r.Path, iPhoneFile), WhatsApp)
	}
	entry.Document, entry.Text = r.opening, ""
	if entry.Name != "" {
		entry.Text = strings.TrimSpace(whatsAppNotice.ReplaceAllString(strings.TrimSpace(text), ""))
	}
	return entry
}

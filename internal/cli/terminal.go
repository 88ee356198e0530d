package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/retaind/retaind/internal/view"
)

// printable returns s as one line that a terminal shows and does not obey:
// controls, line breaks, bidi controls and invalid bytes are spelled as Go escapes.
func printable(s string) string { return view.SpellOut(s, steersTerminal) }

// printJSON writes v indented.
func printJSON(w io.Writer, v any) error {
	var raw strings.Builder
	encoder := json.NewEncoder(&raw)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(v); err != nil {
		return fmt.Errorf("encode JSON: %w", err)
	}
	_, err := io.WriteString(w, escapeJSONControls(raw.String()))
	return err
}

// escapeJSONControls escapes those beyond ASCII, which JSON itself does not.
// The value stays the same.
func escapeJSONControls(encoded string) string {
	var safe strings.Builder
	for _, r := range encoded {
		if r != '\n' && steersTerminal(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

func steersTerminal(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/retaind/retaind/internal/view"
)

// printable returns s as one line that a terminal shows and does not obey:
// controls, line breaks, bidi controls and invalid bytes are spelled as Go escapes.
func printable(s string) string { return view.SpellOut(s, view.SteersTerminal) }

// printJSON writes v indented.
func printJSON(w io.Writer, v any) error {
	var raw strings.Builder
	encoder := json.NewEncoder(&raw)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(v); err != nil {
		return fmt.Errorf("encode JSON: %w", err)
	}
	_, err := io.WriteString(w, view.EscapeJSONControls(raw.String()))
	return err
}

package view

import (
	"fmt"
	"strings"
	"unicode"
)

// SteersTerminal reports whether a terminal would act on r instead of showing it.
func SteersTerminal(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// EscapeJSONControls escapes the control characters beyond ASCII, which a JSON
// encoder leaves as they are. The JSON's value stays the same.
func EscapeJSONControls(encoded string) string {
	var safe strings.Builder
	for _, r := range encoded {
		if r != '\n' && SteersTerminal(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

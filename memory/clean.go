package memory

import "strings"

// Clean returns s as Postgres can store it: without NUL, and with U+FFFD in
// place of each run of bytes that is not UTF-8.
func Clean(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "")
}

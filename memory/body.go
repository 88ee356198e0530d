package memory

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
)

// readBody returns a body as a JSON value. Plain text becomes a JSON string. Every
// string in the result is valid UTF-8 without NUL, even after unescaping.
func readBody(body []byte, contentType string) (gjson.Result, *flaw) {
	if len(body) > maxMessageBytes {
		return gjson.Result{}, overLimit("the message", maxMessageBytes, "bytes")
	}
	if bytes.HasPrefix(body, []byte("\xff\xfe")) || bytes.HasPrefix(body, []byte("\xfe\xff")) {
		if decoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Bytes(body); err == nil {
			body = decoded
		}
	}
	text := strings.TrimPrefix(Clean(string(body)), "\uFEFF")
	trimmed := strings.TrimLeft(text, " \t\r\n")
	contentType = strings.ToLower(contentType)
	isJSON := strings.HasPrefix(trimmed, "{") || strings.HasPrefix(trimmed, "[") ||
		strings.HasPrefix(trimmed, `"`) && strings.Contains(contentType, "json")

	switch {
	case !isJSON || strings.HasPrefix(contentType, "text/plain"):
		if isBinary(text) {
			return gjson.Result{}, &flaw{causeNotText, "the body is binary data; send JSON or UTF-8 text"}
		}
		return gjson.Result{Type: gjson.String, Str: text}, nil
	case tooDeep(text):
		return gjson.Result{}, overLimit("the nesting", maxDepth, "levels")
	case !gjson.Valid(text):
		return gjson.Result{}, invalidJSON(text)
	}
	return gjson.Parse(cleanEscapes(trimmed)), nil
}

// isBinary spots compressed and encoded data, which a model would be paid to read.
func isBinary(text string) bool {
	controls := 0
	for _, c := range []byte(text) {
		if c < '\t' || c > '\r' && c < ' ' && c != '\x1b' {
			controls++
		}
	}
	return controls >= 4 && controls > len(text)/50
}

// tooDeep reports whether JSON is nested past the limit. It must run before
// validation, which recurses and could exhaust the stack.
func tooDeep(text string) bool {
	if strings.Count(text, "{")+strings.Count(text, "[") <= maxDepth {
		return false
	}
	depth, quoted := 0, false
	for i := 0; i < len(text) && depth <= maxDepth; i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && (c == '{' || c == '['):
			depth++
		case !quoted && (c == '}' || c == ']'):
			depth--
		}
	}
	return depth > maxDepth
}

func invalidJSON(text string) *flaw {
	var offset int64
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage))); ok {
		offset = syntax.Offset // The error's own message would quote the user's text.
	}
	return &flaw{causeInvalidJSON, fmt.Sprintf(
		"not valid JSON at byte %d; text that only looks like JSON needs the header Content-Type: text/plain", offset)}
}

// cleanEscapes does for the escapes of valid JSON what [Clean] does for bytes:
// it drops \u0000 and replaces lone surrogates.
func cleanEscapes(text string) string {
	var clean strings.Builder
	copied := 0
	for i := 0; ; {
		next := strings.IndexByte(text[i:], '\\')
		if next < 0 {
			break
		}
		i += next
		switch r := escapedRune(text[i:]); {
		case r != 0 && !utf16.IsSurrogate(r):
			i += len(`\n`)
		case utf16.DecodeRune(r, escapedRune(text[i+6:])) != '\uFFFD':
			i += len(`\ud83d\ude00`)
		default:
			clean.WriteString(text[copied:i])
			if r != 0 {
				clean.WriteRune('\uFFFD')
			}
			i += len(`\u0000`)
			copied = i
		}
	}
	if copied == 0 {
		return text
	}
	return clean.String() + text[copied:]
}

// escapedRune returns the value of the \u escape that starts s, or -1.
func escapedRune(s string) rune {
	if !strings.HasPrefix(s, `\u`) {
		return -1
	}
	r, _ := strconv.ParseUint(s[2:6], 16, 16) // The JSON is valid.
	return rune(r)
}

package openai

import (
	"bytes"
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A providerError is an error response, read from any provider's format.
type providerError struct {
	status int
	// codes are the structured names: code, type, status, reason.
	codes []string
	param string
	// message may echo the user's text. Wordings are matched in it alone.
	message string
	// moderated is OpenRouter's mark on a 403 that is not about permission.
	moderated bool
	// wait is the delay that the provider asked for, if hasWait is set.
	wait    time.Duration
	hasWait bool
}

// readProviderError returns r's error, or nil if r is a success with none inside.
func readProviderError(r response) *providerError {
	success := r.status >= 200 && r.status < 300
	if success && !bytes.Contains(r.body, []byte(`"error"`)) {
		return nil
	}
	body := parseErrorBody(string(r.body))
	inner := field(body, "error")
	if choices, ok := field(body, "choices").([]any); ok && len(choices) > 0 && inner == nil {
		inner = field(choices[0], "error")
	}
	if success && (inner == nil || inner == "" || inner == false) {
		return nil
	}

	e := &providerError{status: r.status}
	// OpenRouter's own message says only that a provider failed, and this says why.
	upstream := field(field(inner, "metadata"), "raw")
	if text, ok := upstream.(string); ok {
		upstream = parseErrorBody(text)
	}
	e.read(field(upstream, "error"))
	e.read(upstream)
	e.read(inner)
	e.read(body)
	if success {
		e.status = http.StatusBadGateway
		if code, err := strconv.Atoi(scalar(field(inner, "code"))); err == nil && code >= 400 && code < 600 {
			e.status = code
		}
	}
	if !e.setWait(r.header.Get("Retry-After-Ms"), time.Millisecond) && !e.setWait(r.header.Get("Retry-After"), time.Second) {
		if at, err := http.ParseTime(r.header.Get("Retry-After")); err == nil && time.Until(at) > 0 {
			e.wait, e.hasWait = min(time.Until(at), maxWait), true
		}
	}
	return e
}

// parseErrorBody returns the JSON value in text, or its first if that is a list. Any
// other text is returned as it is.
func parseErrorBody(text string) (body any) {
	if json.Unmarshal([]byte(text), &body) != nil {
		return text
	}
	if list, ok := body.([]any); ok && len(list) > 0 {
		return list[0]
	}
	return body
}

// read fills the fields of e that are still empty from an error object or string.
func (e *providerError) read(v any) {
	for _, message := range []any{field(v, "message"), field(v, "detail"), v} {
		if s, ok := message.(string); ok && e.message == "" {
			e.message = s
		}
	}
	if e.param == "" {
		e.param = scalar(field(v, "param"))
	}
	e.moderated = e.moderated || field(field(v, "metadata"), "flagged_input") != nil || field(field(v, "metadata"), "reasons") != nil
	e.addCodes(field(v, "code"), field(v, "type"), field(v, "status"), field(field(v, "innererror"), "code"))
	details, ok := field(v, "details").([]any)
	if !ok {
		details = []any{field(v, "details")}
	}
	for _, d := range details {
		e.addCodes(field(d, "reason"), field(d, "error_code"))
		e.setWait(strings.TrimSuffix(scalar(field(d, "retryDelay")), "s"), time.Second)
	}
}

// addCodes keeps only what looks like an identifier, as codes are logged.
func (e *providerError) addCodes(values ...any) {
	for _, v := range values {
		code, _ := v.(string)
		code = strings.ToLower(code)
		if code != "" && code != "error" && len(code) <= 48 && strings.Trim(code, "abcdefghijklmnopqrstuvwxyz_") == "" {
			e.codes = append(e.codes, code)
		}
	}
}

// maxWait caps the delay that a provider can impose on the whole fleet.
const maxWait = time.Hour

func (e *providerError) setWait(number string, unit time.Duration) bool {
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil || n < 0 || math.IsNaN(n) {
		return false
	}
	e.wait, e.hasWait = time.Duration(min(n*float64(unit), float64(maxWait))), true
	return true
}

func (e *providerError) hasCode(codes ...string) bool {
	return slices.ContainsFunc(e.codes, func(code string) bool { return slices.Contains(codes, code) })
}

// says reports whether the message holds any of the lower-case wordings.
func (e *providerError) says(wordings ...string) bool {
	message := strings.ToLower(e.message)
	return slices.ContainsFunc(wordings, func(w string) bool { return strings.Contains(message, w) })
}

func field(object any, name string) any {
	m, _ := object.(map[string]any)
	return m[name]
}

func scalar(v any) string {
	if n, ok := v.(float64); ok {
		return strconv.FormatFloat(n, 'f', -1, 64)
	}
	s, _ := v.(string)
	return s
}

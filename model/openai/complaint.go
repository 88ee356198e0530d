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

// A complaint is a provider's error, whichever form it came in.
type complaint struct {
	status int
	// codes are the structured names: code, type, status, reason.
	codes []string
	param string
	// message may echo the user's text. Wordings are matched in it alone.
	message string
	// moderated is OpenRouter's mark on a 403 that is not about permission.
	moderated bool
	// wait is what the provider asked for, and toldToWait whether it did.
	wait       time.Duration
	toldToWait bool
}

// readComplaint returns r's error, or nil if r is a success with none inside.
func readComplaint(r response) *complaint {
	success := r.status >= 200 && r.status < 300
	if success && !bytes.Contains(r.body, []byte(`"error"`)) {
		return nil
	}
	var body any
	if json.Unmarshal(r.body, &body) != nil {
		body = string(r.body)
	}
	if list, ok := body.([]any); ok && len(list) > 0 {
		body = list[0]
	}
	inner := field(body, "error")
	if choices, ok := field(body, "choices").([]any); ok && len(choices) > 0 && inner == nil {
		inner = field(choices[0], "error")
	}
	if success && (inner == nil || inner == "" || inner == false) {
		return nil
	}

	c := &complaint{status: r.status}
	c.read(inner)
	c.read(body)
	if success {
		c.status = http.StatusBadGateway
		if code, err := strconv.Atoi(scalar(field(inner, "code"))); err == nil && code >= 400 && code < 600 {
			c.status = code
		}
	}
	if !c.setWait(r.header.Get("Retry-After-Ms"), time.Millisecond) && !c.setWait(r.header.Get("Retry-After"), time.Second) {
		if at, err := http.ParseTime(r.header.Get("Retry-After")); err == nil && time.Until(at) > 0 {
			c.wait, c.toldToWait = min(time.Until(at), maxWait), true
		}
	}
	return c
}

// read takes what an error object or string says, and c does not yet know.
func (c *complaint) read(v any) {
	for _, message := range []any{field(v, "message"), field(v, "detail"), v} {
		if s, ok := message.(string); ok && c.message == "" {
			c.message = s
		}
	}
	if c.param == "" {
		c.param = scalar(field(v, "param"))
	}
	c.moderated = c.moderated || field(field(v, "metadata"), "flagged_input") != nil || field(field(v, "metadata"), "reasons") != nil
	c.addCodes(field(v, "code"), field(v, "type"), field(v, "status"), field(field(v, "innererror"), "code"))
	details, ok := field(v, "details").([]any)
	if !ok {
		details = []any{field(v, "details")}
	}
	for _, d := range details {
		c.addCodes(field(d, "reason"), field(d, "error_code"))
		c.setWait(strings.TrimSuffix(scalar(field(d, "retryDelay")), "s"), time.Second)
	}
}

// addCodes keeps only what looks like an identifier, as codes are logged.
func (c *complaint) addCodes(values ...any) {
	for _, v := range values {
		code, _ := v.(string)
		code = strings.ToLower(code)
		if code != "" && code != "error" && len(code) <= 48 && strings.Trim(code, "abcdefghijklmnopqrstuvwxyz_") == "" {
			c.codes = append(c.codes, code)
		}
	}
}

// maxWait caps what a provider can ask of the whole fleet.
const maxWait = time.Hour

func (c *complaint) setWait(number string, unit time.Duration) bool {
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil || n < 0 || math.IsNaN(n) {
		return false
	}
	c.wait, c.toldToWait = time.Duration(min(n*float64(unit), float64(maxWait))), true
	return true
}

func (c *complaint) hasCode(codes ...string) bool {
	return slices.ContainsFunc(c.codes, func(code string) bool { return slices.Contains(codes, code) })
}

// says takes wordings in lower case.
func (c *complaint) says(wordings ...string) bool {
	message := strings.ToLower(c.message)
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

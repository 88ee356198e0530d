package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/retaind/retaind/internal/auth"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
)

// maxJSONBytes bounds every body but that of a retain.
const maxJSONBytes = 64 << 10

// A request holds parameters that its route accepts, and that are text which Postgres can
// store. A method that reads a bad parameter returns zero and keeps the first such error
// in err, so a handler checks once.
type request struct {
	*http.Request
	// The names in the path. Each is empty if the route does not have it.
	bank, id, name string
	// tenant is that of the path, or else of the query.
	tenant string
	// caller has been admitted to scope, which is what the request acts on.
	caller auth.Caller
	scope  view.Scope

	query url.Values
	err   error
}

// newRequest reads a request, and refuses it if it is malformed or its caller lacks what the route needs.
func newRequest(r *http.Request, route route) (*request, error) {
	known := strings.Fields(route.query)
	req := &request{Request: r}
	req.bank, req.id, req.name = req.segment("bank"), req.segment("id"), req.segment("name")
	if err := memory.CheckBank(req.bank); req.bank != "" && err != nil {
		req.fail("%v", err)
	}
	var err error
	if req.query, err = url.ParseQuery(r.URL.RawQuery); err != nil {
		req.fail("the query is malformed: percent-encode its values")
	}
	for name, values := range req.query {
		switch {
		case !slices.Contains(known, name):
			req.fail("unknown parameter %.40q: this route takes %s", name, cmp.Or(strings.Join(known, ", "), "none in its query"))
		case len(values) > 1 && name != "tags" && name != "types" && name != "ids":
			req.fail("give %s only once", name)
		}
		req.checkText(name, values...)
	}
	req.tenant = cmp.Or(req.segment("tenant"), req.query.Get("tenant"))
	// An empty tenant comes from an unset variable, and must not select every bank.
	if err := memory.CheckTenant(req.tenant); err != nil && (req.tenant != "" || req.query.Has("tenant")) {
		req.fail("%v", err)
	}
	return req, cmp.Or(req.err, req.admit(route.need))
}

func (r *request) fail(format string, args ...any) {
	if r.err == nil {
		r.err = invalid(format, args...)
	}
}

func (r *request) segment(name string) string {
	value, err := url.PathUnescape(r.PathValue(name))
	if err != nil {
		r.fail("the %s is malformed: percent-encode it", name)
	}
	r.checkText(name, value)
	return value
}

func (r *request) checkText(name string, values ...string) {
	for _, value := range values {
		if memory.Clean(value) != value {
			r.fail("%s must be UTF-8 without NUL", name)
		}
	}
}

// checkChoice accepts one of the choices, or the empty value, which means none.
func (r *request) checkChoice(name, value string, choices []string) string {
	if value != "" && !slices.Contains(choices, value) {
		r.fail("%s must be one of %s", name, strings.Join(choices, ", "))
	}
	return value
}

func (r *request) checkPeriod(since, until time.Time) {
	if !until.IsZero() && until.Before(since) {
		r.fail("until must not be before since")
	}
}

func (r *request) choice(name string, choices ...string) string {
	return r.checkChoice(name, r.query.Get(name), choices)
}

func (r *request) number(name string) int {
	n, err := strconv.Atoi(cmp.Or(r.query.Get(name), "0"))
	if err != nil || n < 0 {
		r.fail("%s must be a whole number, 0 or more", name)
	}
	return n
}

func (r *request) position(name string) uint64 {
	n, err := strconv.ParseUint(r.query.Get(name), 10, 64)
	if err != nil {
		r.fail("%s must be a whole number: the next of an earlier answer, or 0", name)
	}
	return n
}

// values reads a parameter that may be repeated, or separated by commas.
func (r *request) values(name string) []string {
	return strings.FieldsFunc(strings.Join(r.query[name], ","), func(c rune) bool { return c == ',' })
}

// ids reads a list of ids. It is nil only if the parameter is absent, so an empty list selects nothing.
func (r *request) ids(name string) []int64 {
	if !r.query.Has(name) {
		return nil
	}
	ids := []int64{}
	for _, value := range r.values(name) {
		id, err := strconv.ParseInt(value, 10, 64)
		if err != nil {
			r.fail("%s must be whole numbers, separated by commas", name)
		}
		ids = append(ids, id)
	}
	return ids
}

func (r *request) time(name string) time.Time {
	if r.query.Get(name) == "" {
		return time.Time{}
	}
	t, err := memory.ParseTime(r.query.Get(name))
	if err != nil {
		r.fail("%s: %v (in a query, write + as %%2B)", name, err)
	}
	return t
}

// bodyTime reads a member of the body in any form that a query may give a time.
func (r *request) bodyTime(name string, value json.RawMessage) time.Time {
	var text string
	if json.Unmarshal(value, &text) != nil {
		text = string(value) // a number
	}
	if text == "" {
		return time.Time{}
	}
	t, err := memory.ParseTime(text)
	if err != nil {
		r.fail("%s: %v", name, err)
	}
	return t
}

// either returns a parameter that may also be sent under the name "query".
func (r *request) either(name, value, query string) string {
	if value != "" && query != "" {
		r.fail("send only one of %s and query", name)
	}
	return cmp.Or(value, query)
}

func (r *request) body(limit int64) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(r.Body, limit+1))
	switch {
	case err != nil:
		return nil, invalid("the body did not arrive whole: send it again")
	case int64(len(body)) > limit:
		return nil, refuse(http.StatusRequestEntityTooLarge, "too_large", "the body is over %d bytes: send less at a time", limit)
	}
	return body, nil
}

// decode reads a JSON body into v. An empty body counts as an empty object. The list of
// fields is used only in the error message.
func (r *request) decode(v any, fields string) {
	body, err := r.body(maxJSONBytes)
	if err != nil {
		r.err = err
		return
	}
	if !utf8.Valid(body) {
		r.fail("the body must be UTF-8")
	}
	if len(bytes.TrimSpace(body)) == 0 {
		return
	}
	if !json.Valid(body) {
		r.fail("the body is not JSON: send an object with %s", fields)
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(v)
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		r.fail("%s has the wrong type: send an object with %s", cmp.Or(mistyped.Field[strings.LastIndexByte(mistyped.Field, '.')+1:], "the body"), fields)
	} else if err != nil {
		r.fail("%.100s: send an object with %s", strings.TrimPrefix(err.Error(), "json: "), fields)
	}
}

// decodeNothing refuses a body with any field. Ignoring one that names a bank or
// a document would wake every bank, or forget the whole of one.
func (r *request) decodeNothing() { r.decode(&struct{}{}, "no fields, or no body") }

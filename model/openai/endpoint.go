package openai

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/policy"
)

const maxResponseBytes = 16 << 20

// An endpoint makes HTTP calls, and classifies those that get no response.
type endpoint struct {
	client  *http.Client
	baseURL string
	model   string
	apiKey  func() string
	extra   object
	timeout time.Duration
}

func newEndpoint(c Config) endpoint {
	client := &http.Client{
		Transport:     newTransport(cmp.Or(max(c.LinkCheck, 0), defaultLinkCheck)),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	if c.APIKeyFunc == nil {
		c.APIKeyFunc = func() string { return c.APIKey }
	}
	return endpoint{
		client: client, baseURL: cmp.Or(c.BaseURL, DefaultBaseURL), model: c.Model, apiKey: c.APIKeyFunc,
		extra: maps.Clone(c.ExtraBody), timeout: cmp.Or(c.Timeout, defaultTimeout),
	}
}

// Identity tells this provider from others by its URL, its model, its current key and
// its extra body, which may name a service tier; see [memory.IdentityOf]. The ID is a
// short hash of the four.
func (e endpoint) Identity() memory.Identity {
	extra, _ := json.Marshal(e.extra) // each call reports the error
	hash := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %s", strings.TrimSuffix(e.baseURL, "/"), e.model, e.apiKey(), extra))
	return memory.Identity{ID: hex.EncodeToString(hash[:8]), Name: e.model + " at " + e.host(), Model: e.model, API: "openai", Host: e.host()}
}

// host is the only part of the base URL that can't hold a secret.
func (e endpoint) host() string {
	u, err := url.Parse(e.baseURL)
	if err != nil {
		return "an invalid URL"
	}
	return u.Host
}

// secrets returns the credentials that a request carries, so that they can be
// removed from a provider's message. It gives each spelling, the longest first.
func (e endpoint) secrets(apiKey string) []string {
	all := []string{strings.TrimSpace(apiKey)}
	if u, err := url.Parse(e.baseURL); err == nil {
		if u.User != nil {
			password, _ := u.User.Password()
			all = append(all, cmp.Or(password, u.User.Username()), base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
		}
		for pair := range strings.SplitSeq(u.RawQuery, "&") {
			// A short value is a version or a switch, and masking it would garble the message.
			if _, value, _ := strings.Cut(pair, "="); len(value) > 4 {
				plain, _ := url.QueryUnescape(value)
				all = append(all, value, plain)
			}
		}
	}
	slices.SortFunc(all, func(a, b string) int { return len(b) - len(a) })
	return slices.DeleteFunc(all, func(s string) bool { return s == "" })
}

// A response is what came back, whatever its status.
type response struct {
	status int
	header http.Header
	body   []byte
	// sent is set, even beside an error, if the provider may have got the request.
	sent bool
	// apiKey is the one that the request carried.
	apiKey string
}

type object = map[string]any

// post sends body, with the model's name and the extra fields, as JSON to a path
// under the base URL.
func (e endpoint) post(ctx context.Context, path string, body object) (response, error) {
	var sent atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }})
	encoded, err := json.Marshal(e.complete(body))
	if err != nil {
		return response{}, fail(policy.Misconfigured, "the extra body can't be written as JSON")
	}
	apiKey := e.apiKey()
	req, err := e.newRequest(traced, path, apiKey, encoded)
	if err != nil { // The error is not quoted, as it may hold the URL and so a key.
		return response{}, fail(policy.Misconfigured, "no request could be made; check the base URL")
	}
	r, err := e.do(req)
	r.sent, r.apiKey = sent.Load(), apiKey
	switch {
	case len(r.body) > maxResponseBytes:
		return r, fail(policy.BadOutput, "the response is over %d MiB", maxResponseBytes>>20)
	case err == nil:
		return r, nil
	case errors.Is(ctx.Err(), context.Canceled):
		return r, fmt.Errorf("model call: %w", context.Canceled)
	case ctx.Err() != nil:
		return r, fail(policy.Unavailable, "no answer in time; if the model is just slow, raise RETAIND_LLM_TIMEOUT (%s)", e.timeout)
	}
	return r, connectionFailure(err)
}

func (e endpoint) complete(body object) object {
	body["model"] = e.model
	for name, value := range e.extra {
		switch {
		case slices.Contains(ownFields, name):
		case value == nil:
			delete(body, name)
		default:
			body[name] = value
		}
	}
	return body
}

func (e endpoint) newRequest(ctx context.Context, path, apiKey string, body []byte) (*http.Request, error) {
	address, err := url.JoinPath(e.baseURL, path)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", "retaind")
	if apiKey != "" {
		req.Header.Set("Authorization", "Bearer "+apiKey)
	}
	return req, nil
}

// do reads one byte more than a response may have, to tell when it has too many.
func (e endpoint) do(req *http.Request) (response, error) {
	res, err := e.client.Do(req)
	if err != nil {
		return response{}, err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(io.LimitReader(res.Body, maxResponseBytes+1))
	if err != nil {
		return response{}, err
	}
	return response{status: res.StatusCode, header: res.Header, body: body}, nil
}

// connectionFailure classifies a transport error. It quotes only the kinds of
// error that can't hold the URL or the response.
func connectionFailure(err error) error {
	if cert, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fail(policy.Misconfigured, "%v", cert)
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return fail(policy.Misconfigured, "the base URL says https, but the server speaks http")
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return fail(policy.Unavailable, "%v", op)
	}
	return fail(policy.Unavailable, "the connection failed before a whole response came")
}

func fail(class policy.Class, format string, args ...any) *policy.Failure {
	return &policy.Failure{Class: class, Detail: fmt.Sprintf(format, args...)}
}

package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/retaind/retaind/internal/env"
)

// remoteTimeout outlasts the API's own limit on a request, so that the worker's
// account of a timeout is the one shown.
const remoteTimeout = 6 * time.Minute

// A remote is the HTTP API of a running worker.
type remote struct {
	URL       string `envconfig:"RETAIND_URL"`
	Token     string `envconfig:"RETAIND_API_TOKEN"`
	TokenFile string `envconfig:"RETAIND_API_TOKEN_FILE"`
}

func loadRemote() (remote, error) {
	r := remote{URL: "http://127.0.0.1:8377"}
	if err := env.Read(&r); err != nil {
		return remote{}, err
	}
	u, err := url.Parse(r.URL)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return remote{}, errors.New("RETAIND_URL must look like http://127.0.0.1:8377, with no password or query")
	}
	r.URL = strings.TrimRight(r.URL, "/")
	r.Token, err = env.Secret{Variable: "RETAIND_API_TOKEN", Value: r.Token, File: r.TokenFile}.Read()
	return r, err
}

// A remoteError is a refusal by the API.
type remoteError struct {
	Status  int    `json:"-"`
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (e *remoteError) Error() string { return printable(e.Message) }

// call sends body as JSON to path, which is already escaped, and decodes the
// answer into answer. Either may be nil. A refusal is a [*remoteError].
func (r remote) call(ctx context.Context, method, path string, body, answer any) error {
	var payload bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&payload).Encode(body); err != nil {
			return fmt.Errorf("encode the request: %w", err)
		}
	}
	return r.exchange(ctx, method, path, "application/json", &payload, remoteTimeout, r.decodeInto(answer))
}

// exchange makes a request, and hands the body of a successful answer to read. A timeout of 0 is none.
func (r remote) exchange(ctx context.Context, method, path, contentType string, body io.Reader, timeout time.Duration, read func(io.Reader) error) error {
	req, err := http.NewRequestWithContext(ctx, method, r.URL+path, body)
	if err != nil {
		return fmt.Errorf("build the request: %w", err)
	}
	req.Header.Set("Content-Type", contentType)
	if r.Token != "" {
		req.Header.Set("Authorization", "Bearer "+r.Token)
	}
	client := http.Client{
		Timeout: timeout,
		// Following a redirect turns a POST or DELETE into a GET, which would look like success.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	defer client.CloseIdleConnections()
	resp, err := client.Do(req)
	if err != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return fmt.Errorf("no worker answers at %s (%w): start one with `retaind dev` or `retaind serve`, or set RETAIND_URL", r.URL, errors.Unwrap(err))
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode >= http.StatusMultipleChoices {
		return r.refusal(resp)
	}
	return read(resp.Body)
}

// decodeInto reads JSON into answer, unless that is nil.
func (r remote) decodeInto(answer any) func(io.Reader) error {
	return func(body io.Reader) error {
		if answer == nil {
			return nil
		}
		if err := json.NewDecoder(body).Decode(answer); err != nil {
			return fmt.Errorf("%s did not answer as a retaind worker does (%w): check RETAIND_URL", r.URL, err)
		}
		return nil
	}
}

func (r remote) refusal(resp *http.Response) error {
	var body struct {
		Error remoteError `json:"error"`
	}
	if err := json.NewDecoder(io.LimitReader(resp.Body, 1<<16)).Decode(&body); err != nil || body.Error.Code == "" {
		body.Error.Message = fmt.Sprintf("%s answered %s, and not as a retaind worker does: check RETAIND_URL", r.URL, resp.Status)
	}
	body.Error.Status = resp.StatusCode
	return &body.Error
}

// bankPath is the path of a bank's routes.
func bankPath(bank string) string { return "/v1/banks/" + pathSegment(bank) }

// pathSegment escapes dots too, or a name such as ".." would be a step up.
func pathSegment(name string) string {
	return strings.ReplaceAll(url.PathEscape(name), ".", "%2E")
}

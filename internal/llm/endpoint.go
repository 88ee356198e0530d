// Package llm calls any OpenAI-compatible endpoint, and gives each of its
// failures a [policy.Class].
//
// It never retries: attempts are counted elsewhere. The one exception is a
// request that the provider turns down, free of charge, for a parameter it does
// not support. That is sent again without it, and the lesson is remembered.
//
// A provider's words may echo the user's, so they reach an error only for a
// probe, which holds nobody's text.
package llm

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/openai/openai-go/v3/option"
	"github.com/rs/zerolog"

	"github.com/retaind/retaind/policy"
)

// Defaults for the zero fields of a [Config].
const (
	DefaultBaseURL         = "https://api.openai.com/v1"
	DefaultTimeout         = 2 * time.Minute
	DefaultContextTokens   = 16384
	DefaultMaxOutputTokens = 4096
)

// Config describes an endpoint. Nothing is read from the environment.
type Config struct {
	BaseURL string
	APIKey  string
	Model   string
	// Timeout bounds one call.
	Timeout time.Duration
	// ContextTokens bounds a call's input and output together. For an embedder
	// it bounds each text, and its default is 512.
	ContextTokens int
	// MaxOutputTokens bounds an answer, with any reasoning before it.
	MaxOutputTokens int
	Log             zerolog.Logger
}

const maxResponseBytes = 16 << 20

// An endpoint makes HTTP calls, and classifies those that get no response.
type endpoint struct {
	client  *http.Client
	options []option.RequestOption
	timeout time.Duration
}

func newEndpoint(c Config) endpoint {
	client := &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			ForceAttemptHTTP2:   true,
			MaxIdleConnsPerHost: 256,
			IdleConnTimeout:     30 * time.Second,
			// Without pings, every call would wait out its timeout on a dead connection.
			HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	// Services are built from these alone. openai.NewClient would add OPENAI_*
	// variables, and so send that key to whichever endpoint this is.
	options := []option.RequestOption{
		option.WithBaseURL(cmp.Or(c.BaseURL, DefaultBaseURL)),
		option.WithHTTPClient(client),
		option.WithMaxRetries(0),
	}
	if c.APIKey != "" {
		options = append(options, option.WithAPIKey(c.APIKey))
	}
	return endpoint{client: client, options: options, timeout: cmp.Or(c.Timeout, DefaultTimeout)}
}

// Close drops idle connections. Calls may still be made afterwards.
func (e endpoint) Close() { e.client.CloseIdleConnections() }

// A response is what came back, whatever its status.
type response struct {
	status int
	header http.Header
	body   []byte
	// sent is set, even beside an error, if the provider may have got the request.
	sent bool
}

var errCaptured = errors.New("the response was captured")

// send runs an SDK call and takes its response before the SDK reads it: the SDK
// would read without bound, and expects errors in OpenAI's form alone.
func (e endpoint) send(ctx context.Context, call func(context.Context, option.RequestOption) error) (response, error) {
	var (
		r       response
		sent    atomic.Bool
		started bool
	)
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }})
	err := call(traced, option.WithMiddleware(func(req *http.Request, next option.MiddlewareNext) (*http.Response, error) {
		started = true
		res, err := next(req)
		if err != nil {
			return nil, err
		}
		defer res.Body.Close()
		body, err := io.ReadAll(io.LimitReader(res.Body, maxResponseBytes+1))
		if err != nil {
			return nil, err
		}
		r = response{status: res.StatusCode, header: res.Header, body: body}
		return nil, errCaptured
	}))
	r.sent = sent.Load()
	switch {
	case len(r.body) > maxResponseBytes:
		return r, fail(policy.BadOutput, "the response is over %d MiB", maxResponseBytes>>20)
	case r.status != 0:
		return r, nil
	case errors.Is(ctx.Err(), context.Canceled):
		return r, fmt.Errorf("model call: %w", context.Canceled)
	case ctx.Err() != nil:
		return r, fail(policy.Unavailable, "no answer in time; if the model is just slow, raise RETAIND_LLM_TIMEOUT (%s)", e.timeout)
	case !started:
		return r, fail(policy.Misconfigured, "no request could be made; check the base URL")
	}
	return r, connectionFailure(err)
}

// connectionFailure quotes only errors that can't hold the URL or the response.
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

package client

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/retaind/retaind/memory"
)

// A Client is safe for concurrent use.
type Client struct {
	js        jetstream.JetStream
	namespace memory.Namespace
	prefix    string
	tenant    string
	url       string
	token     string
	http      *http.Client
}

// An Option configures a [Client].
type Option func(*Client)

// WithNamespace matches the workers' RETAIND_NAMESPACE. The default is none.
func WithNamespace(namespace string) Option {
	return func(c *Client) { c.namespace = memory.Namespace(namespace) }
}

// WithSourcePrefix matches the workers' RETAIND_SOURCE_PREFIX, if they read someone else's
// stream. The prefix then decides the subject, in place of the namespace.
func WithSourcePrefix(prefix string) Option {
	return func(c *Client) { c.prefix = prefix }
}

// WithURL says where the HTTP API is. The default is http://127.0.0.1:8377.
func WithURL(url string) Option {
	return func(c *Client) { c.url = strings.TrimRight(url, "/") }
}

// WithToken gives a key, or the workers' RETAIND_API_TOKEN. The default is none.
func WithToken(token string) Option {
	return func(c *Client) { c.token = token }
}

// WithHTTPClient replaces [http.DefaultClient], as for a private CA or tracing.
func WithHTTPClient(client *http.Client) Option {
	return func(c *Client) { c.http = client }
}

// New returns a client that publishes on js, whose connection stays the
// caller's to close. With a nil js, it does everything over HTTP.
func New(js jetstream.JetStream, options ...Option) (*Client, error) {
	c := &Client{js: js, url: "http://127.0.0.1:8377", http: http.DefaultClient}
	for _, option := range options {
		option(c)
	}
	if err := c.namespace.Check(); err != nil {
		return nil, err
	}
	if err := memory.CheckTenant(c.tenant); c.tenant != "" && err != nil {
		return nil, err
	}
	prefix, err := memory.SubjectPrefix(c.prefix)
	if err != nil {
		return nil, fmt.Errorf("the source prefix %w", err)
	}
	c.prefix = cmp.Or(prefix, c.namespace.Retain())
	if u, err := url.Parse(c.url); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("the URL must look like http://127.0.0.1:8377")
	}
	return c, nil
}

package server

import (
	"net/http"
	"net/http/httptest"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/retaind/retaind/client"
)

func (c Config) newClient(js jetstream.JetStream, api http.Handler, token func() string) (*client.Client, error) {
	return client.New(js,
		client.WithNamespace(string(c.NATS.Namespace)), client.WithSourcePrefix(c.NATS.SourcePrefix),
		client.WithURL("http://localhost"),
		client.WithHTTPClient(&http.Client{Transport: inProcess{api, token}}))
}

// inProcess is a transport that calls a handler in place of the network.
type inProcess struct {
	handler http.Handler
	token   func() string
}

func (t inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer func() { _ = r.Body.Close() }()
	}
	answer := httptest.NewRecorder()
	authorized := r.Clone(r.Context())
	authorized.Header.Set("Authorization", "Bearer "+t.token())
	t.handler.ServeHTTP(answer, authorized)
	// A caller that gave up gets its own error, as it would over a network.
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return answer.Result(), nil
}

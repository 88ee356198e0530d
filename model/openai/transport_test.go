package openai

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/policy"
)

const testCheck = 500 * time.Millisecond

// A line is an endpoint with no timeout, which reaches its server through a proxy.
type line struct {
	endpoint
	*testenv.TCPProxy
	t *testing.T
	// arrived gets each request for "hang", which is never answered.
	arrived chan struct{}
}

func newLine(t *testing.T, http2 bool) line {
	t.Parallel()
	l := line{t: t, arrived: make(chan struct{}, 1)}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			time.Sleep(12 * testCheck) // before it even reads the request
		}
		_, _ = io.Copy(io.Discard, r.Body)
		if r.URL.Path == "/hang" {
			l.arrived <- struct{}{}
			<-t.Context().Done()
		}
	}))
	server.EnableHTTP2 = http2
	server.StartTLS()
	t.Cleanup(server.Close)
	l.TCPProxy = testenv.Proxy(t, server.Listener.Addr().String())
	l.endpoint = newEndpoint(Config{BaseURL: "https://" + l.Addr(), LinkCheck: testCheck})
	l.client.Transport.(*http.Transport).TLSClientConfig = server.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
	return l
}

// begin makes a call, and returns a function that waits for its result.
func (l line) begin(path, text string) (result func() error) {
	done := make(chan error, 1)
	go func() {
		_, err := l.post(l.t.Context(), path, object{"input": text})
		done <- err
	}()
	return func() error {
		testenv.Eventually(l.t, "the call ends", func() bool { return len(done) > 0 })
		return <-done
	}
}

func (l line) works(path, text string) {
	l.t.Helper()
	if err := l.begin(path, text)(); err != nil {
		l.t.Fatal(err)
	}
}

func (l line) failsAndRecovers(result func() error) {
	l.t.Helper()
	if failure, ok := errors.AsType[*policy.Failure](result()); !ok || failure.Class != policy.Unavailable {
		l.t.Fatalf("got %v, want unavailable", failure)
	}
	l.Restore()
	l.works("quick", "")
}

func TestASlowAnswerIsNotCutOff(t *testing.T) {
	t.Parallel()
	t.Run("HTTP/2", func(t *testing.T) { newLine(t, true).works("slow", "") })
	t.Run("HTTP/1.1, with a request that fills the sockets", func(t *testing.T) { newLine(t, false).works("slow", strings.Repeat("x", 16<<20)) })
}

func TestASilentProxyIsFoundOverHTTP2(t *testing.T) {
	l := newLine(t, true)
	result := l.begin("hang", "")
	<-l.arrived
	l.Silence()
	l.failsAndRecovers(result)
}

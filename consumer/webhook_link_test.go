package consumer

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/retaind/retaind/internal/testenv"
)

func TestAWebhooksRetryAvoidsTheConnectionThatWentSilent(t *testing.T) {
	t.Parallel()
	receiver := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	receiver.EnableHTTP2 = true
	receiver.StartTLS()
	t.Cleanup(receiver.Close)
	proxy := testenv.Proxy(t, receiver.Listener.Addr().String())
	s, err := newSender(Webhook{URL: "https://" + proxy.Addr(), Secret: "MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5MDE="}, nil, time.Second)
	if err != nil {
		t.Fatal(err)
	}
	s.client.Transport.(*http.Transport).TLSClientConfig = receiver.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
	if err := s.send(t.Context(), "{}"); err != nil {
		t.Fatal(err)
	}
	proxy.Silence()
	proxy.Restore()
	if first, retry := s.send(t.Context(), "{}"), s.send(t.Context(), "{}"); retry != nil {
		t.Errorf("the first try got %v, and the retry %v", first, retry)
	}
}

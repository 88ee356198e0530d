package consumer_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

// A webhookEndpoint verifies and records what it is sent.
type webhookEndpoint struct {
	*httptest.Server
	mu     sync.Mutex
	bodies []string
}

// webhookEndpoint gives the next workers an endpoint. It answers 200 if respond is nil.
func (r *rig) webhookEndpoint(respond http.HandlerFunc) *webhookEndpoint {
	const secret = "whsec_c2VjcmV0IGZvciB0aGUgdGVzdHMgYWxvbmU="
	verifier, e := must(standardwebhooks.NewWebhook(secret))(r.t), new(webhookEndpoint)
	e.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return // the worker is stopping
		}
		var outcome struct{ ID string }
		if err := verifier.Verify(body, request.Header); err != nil {
			r.t.Errorf("the signature of %s: %v", body, err)
		}
		if err := json.Unmarshal(body, &outcome); err != nil || outcome.ID != request.Header.Get("webhook-id") {
			r.t.Errorf("%s came with the id %q", body, request.Header.Get("webhook-id"))
		}
		e.mu.Lock()
		e.bodies = append(e.bodies, string(body))
		e.mu.Unlock()
		if respond != nil {
			respond(w, request)
		}
	}))
	r.t.Cleanup(e.Close)
	r.config.Webhook = consumer.Webhook{URL: e.URL + "/hook?key=hush", Secret: secret}
	return e
}

func (e *webhookEndpoint) received() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Sorted(slices.Values(e.bodies))
}

func (r *rig) failedWebhooks(n int64) []view.Failure {
	r.t.Helper()
	r.until(fmt.Sprint(n, " failed webhooks"), func(s view.Status) bool { return s.Failed.Webhooks == n })
	return must(r.read().ListFailures(r.t.Context(), view.Filter{Kind: "webhook", Limit: 100}))(r.t).Items
}

func TestEachOutcomeIsPostedSignedAsItWasPublished(t *testing.T) {
	r := newRig(t)
	endpoint := r.webhookEndpoint(nil)
	r.start()
	r.retain("<ana>", "I live in Porto.", "{")
	r.settle()
	testenv.Eventually(t, "three outcomes", func() bool { return len(r.publishedOutcomes()) == 3 })
	var want []string
	for _, o := range r.publishedOutcomes() {
		want = append(want, string(o.RawStreamMsg.Data))
	}
	if slices.Sort(want); !slices.Equal(endpoint.received(), want) {
		t.Errorf("posted %q, and published %q", endpoint.received(), want)
	}
}

func TestAWebhookIsRetriedThriceAMinuteApartThenFailsAndCanBeReplayed(t *testing.T) {
	r := newRig(t)
	r.config.Rules.Policy = policy.Default()
	var healthy atomic.Bool
	endpoint := r.webhookEndpoint(func(w http.ResponseWriter, _ *http.Request) {
		if !healthy.Load() {
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	w := r.start()
	r.retain("ana", "{")
	for retry := range 3 {
		if delay := r.await(retry+1, "webhook", "-NAK")[retry].delay; delay.Round(10*time.Second) != time.Minute {
			t.Errorf("retry %d waits %s", retry+1, delay)
		}
		must(w.Wake(t.Context(), "ana"))(t)
	}
	failure := r.failedWebhooks(1)[0]
	if failure.Subject != r.awaitOutcome("retain.rejected").ID || !strings.Contains(failure.Error, "502") || len(endpoint.received()) != 4 {
		t.Errorf("after %d posts, the failure is %+v", len(endpoint.received()), failure)
	}

	healthy.Store(true)
	must(w.Replay(t.Context(), persistence.Replay{Kind: policy.Webhook}))(t)
	s, posts := r.settle(), endpoint.received()
	if s.Failed.Webhooks != 0 || len(posts) != 5 || len(slices.Compact(posts)) != 1 {
		t.Errorf("after the replay, %d have failed, and the posts are %q", s.Failed.Webhooks, endpoint.received())
	}
}

func TestAWebhookWaitsAsLongAsItsEndpointAsksAndIsNotRetriedOnceThatIsGone(t *testing.T) {
	r := newRig(t)
	r.config.Rules.Policy = policy.Default()
	r.config.Rules.Policy.TaskRetries = 9
	asks := []struct {
		header string
		want   time.Duration
	}{
		{"300", 5 * time.Minute}, {"1", time.Minute}, {"soon", time.Minute}, {"99999999999999", 30 * time.Minute},
		{time.Now().Add(24 * time.Hour).UTC().Format(http.TimeFormat), 30 * time.Minute},
	}
	var posts atomic.Int64
	r.webhookEndpoint(func(w http.ResponseWriter, _ *http.Request) {
		if i := int(posts.Add(1)) - 1; i < len(asks) {
			w.Header().Set("Retry-After", asks[i].header)
			w.WriteHeader(http.StatusTooManyRequests)
		} else {
			w.WriteHeader(http.StatusGone)
		}
	})
	w := r.start()
	r.retain("ana", "{")
	for i, ask := range asks {
		if delay := r.await(i+1, "webhook", "-NAK")[i].delay; delay.Round(time.Minute) != ask.want {
			t.Errorf("after Retry-After: %s it waits %s", ask.header, delay)
		}
		must(w.Wake(t.Context(), "ana"))(t)
	}
	if failure := r.failedWebhooks(1)[0]; !strings.Contains(failure.Error, "410") || int(posts.Load()) != len(asks)+1 {
		t.Errorf("after %d posts, the failure is %+v", posts.Load(), failure)
	}
	if strings.Contains(r.logs.String(), "RETAIND_WEBHOOK_SECRET") {
		t.Error("a secret that is long enough got a warning")
	}
}

func TestAShortWebhookSecretSignsAndGetsOneWarning(t *testing.T) {
	r := newRig(t)
	const secret = "whsec_c2hvcnQ="
	verifier := must(standardwebhooks.NewWebhook(secret))(t)
	var verified atomic.Bool
	endpoint := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		verified.Store(err == nil && verifier.Verify(body, request.Header) == nil)
	}))
	t.Cleanup(endpoint.Close)
	r.config.Webhook = consumer.Webhook{URL: endpoint.URL, Secret: secret}
	r.start()
	r.retain("ana", "{")
	testenv.Eventually(t, "a signed post", verified.Load)
	if logs := r.logs.String(); strings.Count(logs, "RETAIND_WEBHOOK_SECRET has fewer than 24 bytes") != 1 || strings.Contains(logs, "c2hvcnQ") {
		t.Errorf("the log says %s", logs)
	}
}

func TestAWebhookFollowsNoRedirect(t *testing.T) {
	r := newRig(t)
	r.webhookEndpoint(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path != "/hook" {
			t.Errorf("the worker went to %s", request.URL)
		}
		http.Redirect(w, request, "/elsewhere", http.StatusTemporaryRedirect)
	})
	r.start()
	r.retain("ana", "{")
	if failure := r.failedWebhooks(1)[0]; !strings.Contains(failure.Error, "307") {
		t.Errorf("the failure is %+v", failure)
	}
}

func TestAHangingWebhookHoldsUpNoMemory(t *testing.T) {
	r := newRig(t)
	r.config.Slots = 1
	endpoint := r.webhookEndpoint(func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() })
	r.start()
	// The model's call holds the worker's one slot, and yet a post goes out beside it.
	r.sim.Set(sim.Config{Fault: sim.Hang})
	r.retain("ana", "I live in Porto.")
	testenv.Eventually(t, "a call hangs", func() bool { return r.sim.Stats().InFlight > 0 })
	r.retain("ana", "{")
	testenv.Eventually(t, "a post hangs", func() bool { return len(endpoint.received()) > 0 })
	r.sim.Set(sim.Config{})
	r.retain("rui", "I live in Faro.")
	r.untilObservations(2)
}

func TestADeadWebhookHoldsUpNoMemoryAndItsURLStaysSecret(t *testing.T) {
	r := newRig(t)
	endpoint := r.webhookEndpoint(nil)
	proxy := testenv.Proxy(t, endpoint.Listener.Addr().String())
	proxy.Cut()
	r.config.Webhook.URL = "http://me:hush@" + proxy.Addr() + "/hush?key=hush"
	r.start()
	r.retain("ana", "I live in Porto.")
	r.untilObservations(1)
	if told := fmt.Sprint(r.failedWebhooks(2), r.logs.String()); strings.Contains(told, "hush") || !strings.Contains(told, "did not answer") {
		t.Errorf("the failures and logs say %s", told)
	}
	if state := r.status("").Model.State; state != "ok" {
		t.Errorf("the model is %s", state)
	}
}

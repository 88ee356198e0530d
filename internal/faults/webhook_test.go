//go:build integration && unix

package faults

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

const webhookSecret = "dGhlIGZhdWx0IHN1aXRlJ3Mgb3duIHNlY3JldA=="

// A receiver is the endpoint for webhooks. It logs those that it accepts.
type receiver struct {
	server *httptest.Server
	down   atomic.Bool

	mu         sync.Mutex
	deliveries []delivery
}

func newReceiver(t *testing.T) *receiver {
	signer, err := standardwebhooks.NewWebhook(webhookSecret)
	if err != nil {
		t.Fatal(err)
	}
	rc, mux := &receiver{}, http.NewServeMux()
	mux.HandleFunc("POST /{worker}", func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || rc.down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		var d delivery
		d.forged = json.Unmarshal(body, &d) != nil || signer.Verify(body, r.Header) != nil
		d.worker, _ = strconv.Atoi(r.PathValue("worker")) // url wrote it
		d.span = span{time.Now(), time.Now()}
		rc.mu.Lock()
		defer rc.mu.Unlock()
		rc.deliveries = append(rc.deliveries, d)
	})
	rc.server = httptest.NewServer(mux)
	t.Cleanup(rc.server.Close)
	return rc
}

func (rc *receiver) url(worker int) string { return fmt.Sprintf("%s/%d", rc.server.URL, worker) }

func (rc *receiver) log() []delivery {
	rc.mu.Lock()
	defer rc.mu.Unlock()
	return slices.Clone(rc.deliveries)
}

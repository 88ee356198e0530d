package cli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/retaind/retaind/client"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/server"
)

// A batchingDev is `retaind dev` with a batch wait, behind a proxy that can hide the route to flush.
type batchingDev struct {
	api    remote
	client *client.Client
	// hidden is how many more flushes get the answer of a worker that has no such route.
	hidden atomic.Int64
}

func mustSucceed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startBatchingDev(t *testing.T, wait string) *batchingDev {
	t.Helper()
	t.Setenv("RETAIND_BATCH_WAIT", wait)
	startPoisonedDev(t)
	d := &batchingDev{}
	worker, err := url.Parse(os.Getenv("RETAIND_URL"))
	mustSucceed(t, err)
	forward := httputil.NewSingleHostReverseProxy(worker)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/flush") && d.hidden.Add(-1) >= 0 {
			r.URL.Path = "/v1/nothing"
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	t.Setenv("RETAIND_URL", proxy.URL)
	d.api, err = loadRemote()
	mustSucceed(t, err)
	settings, err := server.NATSConfigFromEnv()
	mustSucceed(t, err)
	js, err := settings.Connect()
	mustSucceed(t, err)
	t.Cleanup(js.Conn().Close)
	d.client, err = client.New(js, client.WithURL(d.api.URL), client.WithToken(d.api.Token))
	mustSucceed(t, err)
	return d
}

func (d *batchingDev) until(t *testing.T, bank string, met func(view.Status) bool) (s view.Status) {
	t.Helper()
	testenv.Eventually(t, "the bank's status", func() bool {
		mustSucceed(t, d.api.call(t.Context(), http.MethodGet, bankPath(bank), nil, &s))
		return met(s)
	})
	return s
}

// retainTea sends one event, and returns once it waits to batch.
func (d *batchingDev) retainTea(t *testing.T, bank string) (client.Receipt, view.Status) {
	t.Helper()
	receipt, err := d.client.Retain(t.Context(), bank, client.Event{Content: "I like tea."})
	mustSucceed(t, err)
	return receipt, d.until(t, bank, func(s view.Status) bool { return s.Operations == view.OperationCounts{Batching: 1} })
}

func TestABatchWaitShowsAsSuchAndEveryWayToFlushEndsIt(t *testing.T) {
	d := startBatchingDev(t, "1h")
	ctx := t.Context()
	file := func(text string, flags ...string) func(client.Receipt) error {
		return func(r client.Receipt) error {
			_, _, err := runRetain(ctx, text, append(flags, "--bank", r.Bank, "-")...)
			return err
		}
	}
	wait, waitForFile := func(r client.Receipt) error { return d.client.Wait(ctx, r) }, file("I own a bike.", "--wait")
	afterOldWorkers := func(flush func(client.Receipt) error) func(client.Receipt) error {
		return func(r client.Receipt) error { d.hidden.Store(2); return flush(r) }
	}
	for bank, flush := range map[string]func(client.Receipt) error{
		"the command": func(r client.Receipt) error {
			cmd := newRootCommand()
			cmd.SetArgs([]string{"flush", r.Bank})
			cmd.SetOut(io.Discard)
			return cmd.ExecuteContext(ctx)
		},
		"a field in a file":  file(`{"content": "I own a bike.", "flush": true}`),
		"a record of a file": file(`{"flush": true}`),
		"a message by HTTP": func(r client.Receipt) error {
			return d.api.call(ctx, http.MethodPost, bankPath(r.Bank)+"/retain", map[string]bool{"flush": true}, nil)
		},
		"Client.Flush": func(r client.Receipt) error { return d.client.Flush(ctx, r.Bank) },
		"Event.Flush": func(r client.Receipt) error {
			_, err := d.client.Retain(ctx, r.Bank, client.Event{Content: "I own a bike.", Flush: true})
			return err
		},
		"Client.Wait":                    wait,
		"retain --wait":                  waitForFile,
		"Client.Wait in a mixed fleet":   afterOldWorkers(wait),
		"retain --wait in a mixed fleet": afterOldWorkers(waitForFile),
	} {
		t.Run(bank, func(t *testing.T) {
			receipt, _ := d.retainTea(t, bank)
			mustSucceed(t, flush(receipt))
			d.until(t, bank, func(s view.Status) bool {
				return s.Observations > 0 && s.Events.Rejected == 0 && s.Operations == view.OperationCounts{}
			})
		})
	}

	_, status := d.retainTea(t, "ana")
	var shown strings.Builder
	showStatus(&shown, status)
	for _, path := range []string{"/v1/banks?state=batching", "/v1/operations?state=batching", "/metrics"} {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, d.api.URL+path, nil)
		mustSucceed(t, err)
		req.Header.Set("Authorization", "Bearer "+d.api.Token)
		resp, err := http.DefaultClient.Do(req)
		mustSucceed(t, err)
		_, err = io.Copy(&shown, resp.Body)
		mustSucceed(t, err)
		mustSucceed(t, resp.Body.Close())
	}
	for _, want := range []string{
		"1 pending (waiting to batch)", "Batching      1 operation",
		`"bank_id":"ana","state":"batching"`, `"kind":"extract","state":"batching"`,
		`retaind_operations{state="batching"} 1`, `retaind_operations{state="waiting"} 0`,
		// Alerts and autoscaling go by these.
		"\nretaind_runnable_operations 0\n", "\nretaind_oldest_pending_event_seconds 0\n",
	} {
		if !strings.Contains(shown.String(), want) {
			t.Errorf("nothing shows %q", want)
		}
	}
}

func TestWaitingNeedsNoRouteToFlush(t *testing.T) {
	d := startBatchingDev(t, "0")
	d.hidden.Store(1 << 30)
	receipt, err := d.client.Retain(t.Context(), "ana", client.Event{Content: "I like tea."})
	mustSucceed(t, err)
	mustSucceed(t, d.client.Wait(t.Context(), receipt))
	if _, stderr, err := runRetain(t.Context(), "I own a bike.", "--wait", "--bank", "ana", "-"); err != nil || strings.Contains(stderr, "flush") {
		t.Errorf("got %v, %s", err, stderr)
	}
}

//go:build realmodel

package consumer_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/openai"
)

var realEvents = flag.String("events", "", "a file of JSON Lines to retain beside the built-in conversation")

// TestRealModel puts a conversation through the endpoint that the RETAIND_LLM_
// variables name, cuts that off in mid-run, and logs the memory for reading.
func TestRealModel(t *testing.T) {
	name := os.Getenv("RETAIND_LLM_MODEL")
	if name == "" {
		t.Fatal("set RETAIND_LLM_MODEL, and RETAIND_LLM_BASE_URL or RETAIND_LLM_API_KEY")
	}
	r := newRig(t)
	target := must(url.Parse(cmp.Or(os.Getenv("RETAIND_LLM_BASE_URL"), openai.DefaultBaseURL)))(t)
	forward := &httputil.ReverseProxy{Rewrite: func(p *httputil.ProxyRequest) { p.SetURL(target) }, Transport: &http.Transport{DisableKeepAlives: true}}
	var down atomic.Bool
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if down.Load() {
			panic(http.ErrAbortHandler)
		}
		forward.ServeHTTP(w, request)
	}))
	t.Cleanup(proxy.Close)
	model := openai.New(openai.Config{
		BaseURL: proxy.URL, Model: name, APIKey: os.Getenv("RETAIND_LLM_API_KEY"), Timeout: 15 * time.Minute,
		ContextTokens: must(strconv.Atoi(cmp.Or(os.Getenv("RETAIND_LLM_CONTEXT_TOKENS"), "0")))(t),
	})
	t.Cleanup(model.Close)
	r.config.Model, r.config.ModelTimeout, r.config.Batch = model, 15*time.Minute, 10
	r.config.Limits.MaxInFlight, r.config.Limits.DailyTokens = 1, 500_000
	r.config.Rules.Policy.ProbeInterval = time.Second
	w := r.start()

	var turns []string
	for i, content := range []string{
		"Hi, I live in Porto.", "I am allergic to peanuts.", "Yesterday I adopted a cat called Miso.",
		"Thanks, that helps!", "My sister Rita is a vet.", "I have moved to Lisbon.",
	} {
		turns = append(turns, fmt.Sprintf(`{"role": "user", "name": "Ana", "timestamp": "2026-%02d-10", "content": %q}`, i+1, content))
	}
	r.retain("ana", turns...)
	events := int64(len(turns))
	if *realEvents != "" {
		for line := range strings.Lines(string(must(os.ReadFile(*realEvents))(t))) {
			var event struct {
				Bank string `json:"bank_id"`
			}
			r.check(json.Unmarshal([]byte(line), &event))
			r.retain(cmp.Or(event.Bank, "file"), line)
			events++
		}
	}

	// A real model may take far longer than Eventually allows, so only -timeout bounds these.
	until := func(holds func(view.Status) bool) view.Status {
		for tick := time.Tick(20 * time.Millisecond); ; <-tick {
			switch s := r.status(""); {
			case s.Model.State == "misconfigured" || s.Model.State == "over_budget":
				t.Fatalf("the model is %s: %s", s.Model.State, s.Model.LastError)
			case holds(s):
				return s
			}
		}
	}
	until(func(s view.Status) bool { return s.Model.CallsInFlight+s.Model.CallsToday > 0 })
	down.Store(true)
	until(func(s view.Status) bool { return s.Model.State == "unavailable" })
	down.Store(false)
	s := until(func(s view.Status) bool {
		return s.Events.Ingested+s.Events.Duplicate == events && s.Operations == view.OperationCounts{} &&
			r.number(`SELECT count(replay_at) FROM tasks`) == 0
	})

	t.Logf("%+v\n%+v", s.Counts, s.Usage)
	for _, o := range must(r.read().ListObservations(t.Context(), view.Filter{Bank: "ana"}))(t).Items {
		t.Logf("%s: %s", o.State, o.Text)
	}
	if lost := r.number(`SELECT count(*) FROM tasks WHERE cause = 'unavailable'`); lost > 0 || s.Events.GaveUp > events/10 {
		t.Errorf("%d were lost to the outage, and %d of %d events gave up", lost, s.Events.GaveUp, events)
	}
	if found := must(w.Recall(t.Context(), "ana", memory.Query{Text: "peanuts"}))(t); len(found) == 0 {
		t.Error("the allergy was not remembered")
	}
}

package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strconv"
	"time"

	"github.com/retaind/retaind/client"
	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
)

// A tour is the demo's script. Every figure that it prints is read from the
// running worker or from the simulator's own log.
type tour struct {
	out     io.Writer
	model   *sim.Server
	client  *client.Client
	api     remote
	metrics http.Handler
	began   time.Time
}

func (t *tour) run(ctx context.Context) error {
	for i, step := range []struct {
		title string
		run   func(context.Context) error
	}{
		{"A conversation becomes memory", t.conversation},
		{"Duplicate requests collapse", t.duplicates},
		{"An outage loses nothing", t.outage},
		{"A poison event stops at the cap", t.poison},
		{"What Ana's agent can recall", t.recall},
	} {
		fmt.Fprintf(t.out, "\n%d. %s\n", i+1, step.title)
		if err := step.run(ctx); err != nil {
			return err
		}
	}
	fmt.Fprintln(t.out, "\nNext: `retaind dev` keeps a worker running, and `retaind retain FILE` gives it your own events.")
	return nil
}

func (t *tour) say(format string, args ...any) {
	fmt.Fprintf(t.out, "%6.1fs  %s\n", time.Since(t.began).Seconds(), fmt.Sprintf(format, args...))
}

func (t *tour) status(ctx context.Context) (status view.Status, err error) {
	err = t.api.call(ctx, http.MethodGet, "/v1/status", nil, &status)
	return status, cmp.Or(context.Cause(ctx), err)
}

// event reads one of Ana's events.
func (t *tour) event(ctx context.Context, id string) (event view.Event, err error) {
	err = t.api.call(ctx, http.MethodGet, bankPath("ana")+"/events/"+pathSegment(id), nil, &event)
	return event, err
}

// until waits for the fleet's status to meet a condition, and returns that status.
func (t *tour) until(ctx context.Context, holds func(view.Status) bool) (view.Status, error) {
	for {
		status, err := t.status(ctx)
		if err != nil || holds(status) {
			return status, err
		}
		select {
		case <-ctx.Done():
			return status, context.Cause(ctx)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// settled holds once that many events are ingested and no work is left.
func settled(events int64) func(view.Status) bool {
	return func(s view.Status) bool { return s.Events.Ingested == events && s.Operations == view.OperationCounts{} }
}

func anaSays(month time.Month, content string) client.Event {
	return client.Event{Role: "user", Name: "Ana", Time: time.Date(2026, month, 10, 9, 0, 0, 0, time.UTC), Content: content}
}

func (t *tour) conversation(ctx context.Context) error {
	turns := []client.Event{
		anaSays(time.January, "Hi! I live in Porto."),
		{Role: "assistant", Content: "Nice to meet you! What do you do?"},
		anaSays(time.January, "I work at a bakery. I am allergic to peanuts."),
		anaSays(time.February, "Yesterday I adopted a cat called Miso."),
		anaSays(time.March, "I am allergic to peanuts."),
	}
	for _, turn := range turns {
		t.say("  %s: %s", turn.Role, turn.Content)
	}
	if _, err := t.client.Retain(ctx, "ana", turns...); err != nil {
		return err
	}
	s, err := t.until(ctx, settled(int64(len(turns))))
	t.say("%d events ingested: %d facts, %d observations, %d model calls.", s.Events.Ingested, s.Facts.Total, s.Observations, t.model.Stats().Calls)
	return err
}

func (t *tour) duplicates(ctx context.Context) error {
	const requests = 100
	t.model.Set(sim.Config{Fault: sim.Hang, Purposes: []memory.Purpose{memory.Consolidate}})
	if _, err := t.client.Retain(ctx, "ana", anaSays(time.April, "I play the cello.")); err != nil {
		return err
	}
	if _, err := t.until(ctx, func(s view.Status) bool { return s.Facts.Unconsolidated > 0 && t.model.Stats().InFlight > 0 }); err != nil {
		return err
	}
	calls, before := t.model.Stats().Calls, t.collapsed()
	t.say("While Ana's consolidation is waiting for the model, %d more requests for it arrive.", requests)
	for range requests {
		if err := t.api.call(ctx, http.MethodPost, bankPath("ana")+"/consolidate", nil, nil); err != nil {
			return err
		}
	}
	s, err := t.until(ctx, func(view.Status) bool { return t.collapsed()-before >= requests })
	if err != nil {
		return err
	}
	t.say("%d collapsed into the one that is running: %d extra model calls.", t.collapsed()-before, t.model.Stats().Calls-calls)
	t.model.Set(sim.Config{})
	_, err = t.until(ctx, settled(s.Events.Ingested))
	return err
}

var collapsedSeries = regexp.MustCompile(`(?m)^retaind_\w+\{.*reply="collapse".*\} (\d+)$`)

// collapsed reads from the worker's metrics how many requests have collapsed.
func (t *tour) collapsed() (total int) {
	page := httptest.NewRecorder()
	t.metrics.ServeHTTP(page, &http.Request{Method: http.MethodGet, Host: "localhost", URL: &url.URL{Path: "/metrics"}})
	for _, series := range collapsedSeries.FindAllStringSubmatch(page.Body.String(), -1) {
		n, _ := strconv.Atoi(series[1]) // The pattern matches only digits.
		total += n
	}
	return total
}

func (t *tour) outage(ctx context.Context) error {
	const others, probes = 49, 3
	before, err := t.status(ctx)
	if err != nil {
		return err
	}
	t.model.Set(sim.Config{Fault: sim.Unavailable})
	first := t.model.Stats().Calls
	t.say("The model starts to answer 503. Ana and %d other users go on talking.", others)
	if _, err := t.client.Retain(ctx, "ana", anaSays(time.May, "I moved to Lisbon.")); err != nil {
		return err
	}
	for i := range others {
		if _, err := t.client.Retain(ctx, fmt.Sprint("user-", i), client.Event{Role: "user", Content: fmt.Sprintf("My locker is number %d.", i)}); err != nil {
			return err
		}
	}
	s, err := t.until(ctx, func(s view.Status) bool {
		return s.Model.State == "unavailable" && s.Events.Pending+s.Events.GaveUp > others
	})
	if err != nil {
		return err
	}
	t.say("A probe failed too, so the breaker is open. %d events wait in Postgres.", s.Events.Pending+s.Events.GaveUp)
	probed := func() int { return t.count(first, func(c sim.Call) bool { return c.Purpose == memory.Probe }) }
	if _, err := t.until(ctx, func(view.Status) bool { return probed() > probes }); err != nil {
		return err
	}
	t.say("The model is back. The outage cost %d calls, of which %d were probes.", t.model.Stats().Calls-first, probed())
	t.model.Set(sim.Config{})
	s, err = t.until(ctx, func(s view.Status) bool { return settled(before.Events.Ingested+others+1)(s) && s.Events.GaveUp == 0 })
	t.say("A probe closed the breaker: %d events ingested, %d given up, %d facts unconsolidated.",
		s.Events.Ingested-before.Events.Ingested, s.Events.GaveUp, s.Facts.Unconsolidated)
	return err
}

// count counts the model's calls that match, from the given one on.
func (t *tour) count(from int, matches func(sim.Call) bool) (n int) {
	for _, call := range t.model.Calls()[from:] {
		if matches(call) {
			n++
		}
	}
	return n
}

func (t *tour) poison(ctx context.Context) error {
	const marker = "GLITCH"
	before, err := t.status(ctx)
	if err != nil {
		return err
	}
	t.model.Set(sim.Config{Poisons: []sim.Poison{{Marker: marker, Fault: sim.Junk}}})
	t.say("One of two new events makes the model answer junk, every time.")
	receipt, err := t.client.Retain(ctx, "ana", anaSays(time.June, "My note says "+marker+"."), anaSays(time.June, "My sister Rita is a vet."))
	if err != nil {
		return err
	}
	if _, err := t.until(ctx, settled(before.Events.Ingested+2)); err != nil {
		return err
	}
	bad, err := t.event(ctx, receipt.IDs[0])
	if err != nil {
		return err
	}
	good, err := t.event(ctx, receipt.IDs[1])
	t.say("It is %s (%s: %s) after %d calls, and kept for `retaind replay`. Its neighbour's extraction is %s.",
		bad.State, bad.Extraction, bad.Cause, t.count(0, func(c sim.Call) bool { return c.Mentions(marker) }), good.Extraction)
	return err
}

func (t *tour) recall(ctx context.Context) error {
	for _, question := range []string{"Where does Ana live, or did she move?", "What is she allergic to?", "When did she adopt the cat?", "Who is Rita?"} {
		found, err := t.client.Recall(ctx, "ana", memory.Query{Text: question, Limit: 1})
		if err != nil {
			return err
		}
		t.say("%s", question)
		for _, r := range found {
			t.say("  %s  [%s, sources: %d]", printable(r.Text), r.Time.UTC().Format(time.DateOnly), r.SourceCount)
		}
	}
	return nil
}

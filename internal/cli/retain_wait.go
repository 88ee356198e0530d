package cli

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/retaind/retaind/internal/files"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/server"
)

type waitResult struct {
	// GaveUp and Rejected count this run's events. The others are of its banks as a whole.
	GaveUp      int64 `json:"gave_up"`
	Rejected    int64 `json:"rejected"`
	SetAside    int64 `json:"facts_set_aside"`
	FailedBanks int64 `json:"failed_banks"`
	// Unavailable is the part of GaveUp that the provider is to blame for.
	Unavailable int64 `json:"gave_up_unavailable"`
}

func (w waitResult) String() string {
	switch {
	case w.FailedBanks > 0:
		return ""
	case w.SetAside > 0:
		return fmt.Sprintf("Consolidated, but for %s that these banks have set aside; see `retaind replay`.\n", view.Plural(w.SetAside, "fact"))
	case w.GaveUp+w.Rejected > 0:
		return "Nothing else is left to do.\n"
	}
	return "All is consolidated.\n"
}

func (w waitResult) err() error {
	var errs []error
	if n := w.GaveUp - w.Unavailable; n > 0 {
		errs = append(errs, fmt.Errorf("extraction gave up on %s; `retaind replay` tries again", view.Plural(n, "event")))
	}
	if w.Unavailable > 0 {
		errs = append(errs, fmt.Errorf("extraction gave up on %s while the model was unavailable; such events are replayed automatically "+
			"when an outage ends, or else after RETAIND_BACKOFF_CAP (up to RETAIND_AUTO_REPLAYS times), or now by `retaind replay`", view.Plural(w.Unavailable, "event")))
	}
	if w.Rejected > 0 {
		errs = append(errs, fmt.Errorf("the workers rejected %s", view.Plural(w.Rejected, "event")))
	}
	if w.FailedBanks > 0 {
		errs = append(errs, fmt.Errorf("work has failed in %s; see `retaind status`, and then `retaind wake`", view.Plural(w.FailedBanks, "bank")))
	}
	return errors.Join(errs...)
}

// An eventKey names an event. An id conflict also has the hash of its Body, as
// the id alone names the event that took it.
type eventKey struct {
	Bank, ID string
	Body     [sha256.Size]byte
}

// A sentEvent is noted in a temporary file, as there may be too many for memory.
type sentEvent struct {
	Key        eventKey
	File, Line int
}

func (r *retainRun) publishAndWait(ctx context.Context) error {
	api, err := loadRemote()
	if err != nil {
		return err
	}
	var start view.Status
	if err := api.call(ctx, http.MethodGet, "/v1/status", nil, &start); err != nil {
		return fmt.Errorf("--wait needs the HTTP API, so nothing was published: %w", err)
	}
	settings, err := server.NATSConfigFromEnv()
	if err != nil {
		return err
	}
	if start.Namespace != string(settings.Namespace) {
		return fmt.Errorf("the worker at RETAIND_URL serves the namespace %q, but RETAIND_NAMESPACE is %q, so nothing was published",
			start.Namespace, settings.Namespace)
	}
	notes, err := os.CreateTemp("", "retaind-retain-")
	if err != nil {
		return fmt.Errorf("--wait needs a temporary file: %w", err)
	}
	defer func() { _, _ = notes.Close(), os.Remove(notes.Name()) }()

	buffer := bufio.NewWriter(notes)
	encoder := gob.NewEncoder(buffer)
	sequence, err := r.publish(ctx, func(file int, m files.Message) (err error) {
		for _, e := range memory.Parse(memory.Message{Bank: memory.EncodeBank(m.Bank), Body: m.Body}).Events { // as a worker will
			err = errors.Join(err, encoder.Encode(sentEvent{eventKey{fullName(r.tenant, m.Bank), e.ID, sha256.Sum256(e.Raw)}, file, m.Line}))
		}
		return err
	})
	if err != nil {
		return err
	}
	w := retainWaiter{api: api, console: r.console, since: start.Time, failures: map[eventKey]view.Event{}}
	if err = w.wait(ctx, sequence, slices.Sorted(maps.Keys(r.banks))); err == nil {
		err = buffer.Flush()
	}
	if err != nil {
		return fmt.Errorf("all is published and the workers go on with it, but waiting ended: %w", err)
	}
	r.result.Waited = &w.result
	return r.reportFailures(notes, w.failures)
}

// reportFailures names those of the banks' failures that are this run's.
func (r *retainRun) reportFailures(notes *os.File, failures map[eventKey]view.Event) error {
	if _, err := notes.Seek(0, io.SeekStart); err != nil {
		return err
	}
	for decoder := gob.NewDecoder(notes); len(failures) > 0; {
		var sent sentEvent
		if err := decoder.Decode(&sent); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return fmt.Errorf("read the ids of this run: %w", err)
		}
		event, failed := failures[sent.Key]
		if !failed {
			sent.Key = eventKey{Bank: sent.Key.Bank, ID: sent.Key.ID}
			if event, failed = failures[sent.Key]; !failed {
				continue
			}
		}
		delete(failures, sent.Key)
		verdict, count := "gave up", &r.result.Waited.GaveUp
		if event.State == "rejected" {
			verdict, count = "was rejected", &r.result.Waited.Rejected
		}
		*count++
		if event.Cause == "unavailable" {
			r.result.Waited.Unavailable++
		}
		r.console.say("%s: event %q of bank %q %s (%s): %s",
			r.place(sent.File, sent.Line), sent.Key.ID, sent.Key.Bank, verdict, event.Cause, event.Error)
	}
	return nil
}

// A retainWaiter follows a run's banks until they have no work left.
type retainWaiter struct {
	api      remote
	console  *progressLine
	since    time.Time // when the run began, by the database's clock
	reason   string    // the last one given for a delay
	failures map[eventKey]view.Event
	result   waitResult
}

func (w *retainWaiter) wait(ctx context.Context, sequence uint64, banks []string) error {
	_, err := w.until(ctx, "/v1/status", func(s view.Status) bool {
		w.console.show("storing: %d messages to go", s.Backlog)
		return s.StoredThrough >= sequence
	})
	if err != nil {
		return err
	}
	for _, bank := range banks {
		w.flush(ctx, bank) // all of them first, so that they work side by side
	}
	for i, bank := range banks {
		status, err := w.until(ctx, bankPath(bank), func(s view.Status) bool {
			w.console.show("bank %d of %d: %d events to extract, %d facts to consolidate", i+1, len(banks), s.Events.Pending, s.Facts.Unconsolidated)
			if s.Operations.Batching > 0 {
				w.flush(ctx, bank)
			}
			stuck := s.Operations.Failed > 0 && s.Operations == view.OperationCounts{Failed: s.Operations.Failed}
			return s.Events.Pending+s.Facts.Unconsolidated == 0 || stuck
		})
		// An event that gave up in an earlier run is still not remembered, nor is its
		// duplicate, so those lists have no since.
		if err == nil && status.Events.GaveUp > 0 {
			err = w.collect(ctx, bank, url.Values{"state": {"gave_up"}})
		}
		if err == nil && status.Events.GaveUp > 0 && status.Events.Duplicate > 0 {
			err = w.collect(ctx, bank, url.Values{"state": {"duplicate"}})
		}
		if err == nil && status.Events.Rejected > 0 {
			err = w.collect(ctx, bank, url.Values{"state": {"rejected"}, "since": {w.since.Format(time.RFC3339Nano)}})
		}
		if err != nil {
			return err
		}
		w.result.SetAside += status.Facts.SetAside
		if status.Events.Pending+status.Facts.Unconsolidated > 0 {
			w.result.FailedBanks++
			w.console.say("bank %q: an operation has failed for good", bank)
		}
	}
	return nil
}

// flush ends a bank's wait to batch. A failure does not end the command: a worker of
// v0.1 has neither the route nor the wait, and a bank that still waits is flushed again.
func (w *retainWaiter) flush(ctx context.Context, bank string) {
	err := w.api.call(ctx, http.MethodPost, bankPath(bank)+"/flush", nil, nil)
	if refusal, refused := errors.AsType[*remoteError](err); err != nil && ctx.Err() == nil && (!refused || refusal.Status != http.StatusNotFound) {
		w.explain("can't flush: " + err.Error())
	}
}

// until polls a status, through restarts of the worker and outages of Postgres.
func (w *retainWaiter) until(ctx context.Context, path string, done func(view.Status) bool) (view.Status, error) {
	for delay := 20 * time.Millisecond; ; delay = min(delay+delay/2, time.Second) {
		var status view.Status
		err := w.api.call(ctx, http.MethodGet, path, nil, &status)
		refusal, refused := errors.AsType[*remoteError](err)
		switch {
		case err == nil && done(status):
			return status, nil
		case ctx.Err() != nil, refused && refusal.Status < http.StatusInternalServerError:
			return status, errors.Join(ctx.Err(), err)
		case err != nil:
			w.explain(err.Error())
		default:
			w.explain(delayReason(status))
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return status, ctx.Err()
		}
	}
}

func (w *retainWaiter) explain(reason string) {
	if reason != "" && reason != w.reason {
		w.reason = reason
		w.console.say("waiting: %s", reason)
	}
}

// delayReason says what holds work up, or nothing while it moves.
func delayReason(s view.Status) string {
	switch s.Model.State {
	case "failing", "unavailable", "misconfigured", "throttled":
		if s.Model.LastError == "" {
			return "the model is " + s.Model.State
		}
		return "the model is " + s.Model.State + ": " + s.Model.LastError
	case "over_budget":
		return "the model is over_budget: work goes on at midnight UTC, or when the budget is raised"
	case "over_allowance":
		return "the bank has used its allowance for failed calls; `retaind wake` grants it again"
	case "paused":
		return "the model is paused until `retaind resume`"
	}
	if s.Bank != "" && s.Operations.Waiting > 0 && s.Operations.Queued+s.Operations.Running == 0 {
		return "work is parked until its next try; `retaind wake` runs it now"
	}
	return ""
}

func (w *retainWaiter) collect(ctx context.Context, bank string, query url.Values) error {
	for {
		var page view.List[view.Event]
		if err := w.api.call(ctx, http.MethodGet, bankPath(bank)+"/events?"+query.Encode(), nil, &page); err != nil {
			return err
		}
		for _, e := range page.Items {
			key, failed := eventKey{Bank: bank, ID: e.ID}, true
			switch {
			case e.State == "duplicate":
				e, failed = w.failures[eventKey{Bank: bank, ID: e.DuplicateOf}]
			case e.Cause == "id_conflict":
				key.Body = sha256.Sum256([]byte(e.Content))
			}
			if failed {
				w.failures[key] = view.Event{State: e.State, Cause: e.Cause, Error: e.Error}
			}
		}
		if page.Next == "" {
			return nil
		}
		query.Set("cursor", page.Next)
	}
}

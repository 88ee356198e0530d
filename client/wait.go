package client

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

// clockSkew is how far this machine's clock may be ahead of the database's.
const clockSkew = time.Hour

// A storedEvent is the part of the API's event that Wait reads.
type storedEvent struct {
	ID          string `json:"id"`
	State       string `json:"state"`
	Extraction  string `json:"extraction"`
	Cause       string `json:"cause"`
	Error       string `json:"error"`
	Content     string `json:"content"`
	DuplicateOf string `json:"duplicate_of"`
}

// Wait returns once every event of a receipt is ingested, so that [Client.Recall]
// finds its facts. Consolidation may still follow. It calls [Client.Flush], so a
// program that waits after every turn gains nothing from the workers' batch wait.
//
// The error joins an [*EventError] for each event that was rejected or given
// up. Wait outlasts outages of the model and of the workers, so give ctx a deadline.
func (c *Client) Wait(ctx context.Context, r Receipt) error {
	if len(r.IDs) > 0 && r.sequence == 0 {
		return errors.New("the receipt is not from a Retain that succeeded, so its events may still be on their way")
	}
	// Wait until workers have stored the receipt's messages. Before that, looking
	// up an id could find an earlier event that has the same one.
	var status struct {
		StoredThrough uint64 `json:"stored_through"`
	}
	if err := c.poll(ctx, c.bankPath(r.Bank), &status, func() bool { return status.StoredThrough >= r.sequence }); err != nil {
		return err
	}
	// A flush that fails is tried again while an event is pending, and is no error:
	// a worker of v0.1 has neither the route nor the wait.
	flushed := false
	flush := func() { flushed = flushed || c.Flush(ctx, r.Bank) == nil }
	flush()
	conflicts, err := c.conflicts(ctx, r)
	if err != nil {
		return err
	}
	var failures []error
	for _, id := range r.IDs {
		event, conflict := conflicts[id]
		if !conflict {
			if event, err = c.settled(ctx, r, id, flush); err != nil {
				return err
			}
		}
		if event.State == "rejected" || event.Extraction == "gave_up" {
			failures = append(failures, &EventError{id, event.Cause, event.Error})
		}
	}
	return errors.Join(failures...)
}

// settled waits until an event is no longer pending, and returns it. For a duplicate, it
// returns the original. It calls hurry each time that it finds the event pending.
func (c *Client) settled(ctx context.Context, r Receipt, id string, hurry func()) (storedEvent, error) {
	var event storedEvent
	load := func(id string) error {
		event = storedEvent{}
		return c.poll(ctx, c.bankPath(r.Bank)+"/events/"+pathSegment(id), &event, func() bool {
			if event.State == "pending" {
				hurry()
			}
			return event.State != "pending"
		})
	}
	err := load(id)
	if err == nil && event.DuplicateOf != "" {
		err = load(event.DuplicateOf)
	}
	if refusal, ok := errors.AsType[*APIError](err); ok && refusal.Status == http.StatusNotFound {
		return storedEvent{State: "rejected", Cause: "not_found", Error: "it was forgotten, or the URL is that of another installation"}, nil
	}
	return event, err
}

// conflicts finds the receipt's events that were rejected because their id was taken. It
// matches them by body, since a lookup by id would find the earlier event.
func (c *Client) conflicts(ctx context.Context, r Receipt) (map[string]storedEvent, error) {
	found := map[string]storedEvent{}
	query := url.Values{"state": {"rejected"}, "cause": {"id_conflict"}, "since": {r.published.Add(-clockSkew).UTC().Format(time.RFC3339)}}
	for {
		var page struct {
			Items []storedEvent `json:"items"`
			Next  string        `json:"next"`
		}
		if err := c.poll(ctx, c.bankPath(r.Bank)+"/events?"+query.Encode(), &page, func() bool { return true }); err != nil {
			return nil, err
		}
		for _, event := range page.Items {
			if r.bodies[sha256.Sum256([]byte(event.Content))] {
				found[event.ID] = event
			}
		}
		if page.Next == "" {
			return found, nil
		}
		query.Set("cursor", page.Next)
	}
}

// poll reads path into answer until done returns true. It retries through outages, and
// stops early only on a refusal that a retry can't change.
func (c *Client) poll(ctx context.Context, path string, answer any, done func() bool) error {
	var outage error
	for delay := 10 * time.Millisecond; ; delay = min(2*delay, time.Second) {
		err := c.call(ctx, http.MethodGet, path, nil, answer)
		if err == nil && done() {
			return nil
		}
		if !mayPass(err) {
			return err
		}
		if ctx.Err() == nil {
			outage = err
		}
		if !sleep(ctx, delay) {
			if outage != nil {
				return fmt.Errorf("%w; the last request failed: %w", ctx.Err(), outage)
			}
			return ctx.Err()
		}
	}
}

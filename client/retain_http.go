package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// A message is sent up to five times, after pauses that double.
const (
	firstPause = 200 * time.Millisecond
	lastPause  = 8 * firstPause
)

// post publishes through a worker, and returns the last stream sequence. Each message
// has its id already, so one that is sent again after a lost answer is stored once.
func (c *Client) post(ctx context.Context, bank string, messages []message) (uint64, error) {
	var published struct {
		Sequence uint64 `json:"sequence"`
	}
	for _, m := range messages {
		for pause := firstPause; ; pause *= 2 {
			err := c.call(ctx, http.MethodPost, c.bankPath(bank)+"/retain", m.body, &published)
			if err == nil {
				break
			}
			if !mayPass(err) || pause > lastPause || !sleep(ctx, pause) {
				return 0, errors.Join(fmt.Errorf("retain the event %q: %w", m.id, err), ctx.Err())
			}
		}
	}
	return published.Sequence, nil
}

// mayPass is false for a refusal that a retry can't change.
func mayPass(err error) bool {
	refusal, ok := errors.AsType[*APIError](err)
	return !ok || refusal.Status >= http.StatusInternalServerError || refusal.Status == http.StatusTooManyRequests
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

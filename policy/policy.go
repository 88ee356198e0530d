package policy

import (
	"errors"
	"time"
)

// A Kind is a kind of operation.
type Kind string

// The kinds.
const (
	Extract     Kind = "extract"
	Consolidate Kind = "consolidate"
	Refresh     Kind = "refresh"
	Embed       Kind = "embed"
	Webhook     Kind = "webhook"
)

// UsesModel reports whether k calls the language model, and so answers to the [Fleet].
func (k Kind) UsesModel() bool { return k == Extract || k == Consolidate || k == Refresh }

// endless reports whether k rides out an outage by backing off as a whole, at
// no cost to its tasks. Other kinds retry task by task, up to a cap.
func (k Kind) endless() bool { return k == Consolidate || k == Embed }

// A Policy holds the schedules and caps. Start from [Default].
type Policy struct {
	// BackoffBase is the first delay, which doubles up to BackoffCap.
	BackoffBase time.Duration
	BackoffCap  time.Duration
	// ExtractAttempts caps the calls that a chunk or a fact may spoil.
	ExtractAttempts int
	// TaskRetries is how often a refresh or a webhook is tried again, each time
	// after TaskRetryDelay.
	TaskRetries    int
	TaskRetryDelay time.Duration
	// BreakerFailures is how many unanswered calls in a row set off a probe.
	// With 0 there is no breaker, and misconfigured counts as unavailable.
	BreakerFailures int
	ProbeInterval   time.Duration
	// AutoReplays is how often a chunk given up as unavailable is put back.
	AutoReplays int
	// Lease is how long a round may go without a heartbeat.
	Lease time.Duration
}

// Default returns the policy that retaind runs with unless told otherwise.
func Default() Policy {
	return Policy{
		BackoffBase:     time.Minute,
		BackoffCap:      30 * time.Minute,
		ExtractAttempts: 2,
		TaskRetries:     3,
		TaskRetryDelay:  time.Minute,
		BreakerFailures: 5,
		ProbeInterval:   30 * time.Second,
		AutoReplays:     2,
		Lease:           30 * time.Second,
	}
}

// Check reports whether p can be run with. One that was not started from
// [Default] may have a zero that would give work up untried, or retry it at once.
func (p Policy) Check() error {
	switch {
	case min(p.BackoffBase, p.TaskRetryDelay, p.ProbeInterval, p.Lease) < time.Millisecond:
		return errors.New("a policy's BackoffBase, TaskRetryDelay, ProbeInterval and Lease must be at least 1ms")
	case p.BackoffCap < p.BackoffBase:
		return errors.New("a policy's BackoffCap must be at least its BackoffBase")
	case p.ExtractAttempts < 1:
		return errors.New("a policy's ExtractAttempts must be at least 1")
	case min(p.TaskRetries, p.BreakerFailures, p.AutoReplays) < 0:
		return errors.New("a policy's TaskRetries, BreakerFailures and AutoReplays must be 0 or more")
	}
	return nil
}

// Backoff is the delay before the next try, given the retries so far.
func (p Policy) Backoff(retries int) time.Duration {
	delay := p.BackoffBase
	for ; retries > 0 && delay < p.BackoffCap; retries-- {
		delay += min(delay, p.BackoffCap-delay)
	}
	return min(delay, p.BackoffCap)
}

// GuardDelay is the delay for a message that Postgres could not decide about.
// It is short because no model was called.
func (p Policy) GuardDelay() time.Duration { return min(p.BackoffBase, 5*time.Second) }

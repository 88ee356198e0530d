package policy

import (
	"errors"
	"time"
)

// A Policy holds the schedules and caps. Start from [Default].
type Policy struct {
	// BackoffBase is the first delay, which doubles up to BackoffCap.
	BackoffBase time.Duration
	BackoffCap  time.Duration
	// ExtractAttempts is how many failed calls a chunk or a fact may cause before
	// it is given up.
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
	// BankWasteTokens is a bank's daily allowance for failures; see [Waste]. 0 is no limit.
	BankWasteTokens int64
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
		BankWasteTokens: 200_000,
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
	case min(p.TaskRetries, p.BreakerFailures, p.AutoReplays) < 0, p.BankWasteTokens < 0:
		return errors.New("a policy's TaskRetries, BreakerFailures, AutoReplays and BankWasteTokens must be 0 or more")
	}
	return nil
}

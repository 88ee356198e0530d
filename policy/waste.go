package policy

import "time"

// OverAllowance is the [Operation.Cause] of a bank that has wasted its day's allowance.
const OverAllowance = "over_allowance"

// Waste is what failures have cost a bank today, as one of its operations sees it.
//
// The attempt cap bounds what one chunk can cost, but one message can hold thousands
// of chunks. So a bank may spend only [Policy.BankWasteTokens] a day on failed calls and
// the retries that they cause. Past that it makes one call at a time, and each call that
// is wasted is followed by a step of the backoff schedule. Nothing is given up for it.
//
// Work that was added after the failing work is new, and does not wait for it. If new
// work fails too, it joins the failing work, and what comes after it waits one step.
type Waste struct {
	// Tokens are those of the whole bank.
	Tokens int64
	// Through is the time by which the failing work was added.
	Through time.Time
	// Calls counts the wasted calls since the allowance ran out. RetryAt is when the
	// failing work may have its next call, and NewAt when new work may.
	Calls          int
	RetryAt, NewAt time.Time
}

// OverAllowance reports whether the bank has wasted its day's allowance.
func (p Policy) OverAllowance(w Waste) bool {
	return p.BankWasteTokens > 0 && w.Tokens >= p.BankWasteTokens
}

// Wasted reports whether a call with the given result counts as waste, judging by one
// of its tasks and when that was added. What an outage caused is not the bank's waste,
// but work that has been through one is not excused for failing again after it.
func (p Policy) Wasted(w Waste, t RetryState, added time.Time, result Class, f Fleet) bool {
	cause := result
	if result == OK && t.Attempts > 0 {
		cause = t.Cause // the call is a retry
	}
	switch cause {
	case BadOutput, Refused, TooLarge:
		return true
	case Unavailable, Misconfigured:
		// The end of an outage clears w, so work that w covers has failed since.
		retriesOutage := result == OK && !f.OutageAt.Before(added) && added.After(w.Through)
		return p.BreakerFailures > 0 && f.Breaker != Open && !retriesOutage
	default:
		return false
	}
}

// AddWaste records what a round has wasted, on tasks that were added by the given time.
func (p Policy) AddWaste(w *Waste, tokens int64, added, now time.Time) {
	newWorkFailed := p.OverAllowance(*w) && added.After(w.Through)
	w.Tokens, w.Through = w.Tokens+tokens, later(w.Through, added)
	if p.OverAllowance(*w) {
		w.RetryAt = now.Add(p.Backoff(w.Calls))
		w.Calls++
	}
	if newWorkFailed {
		w.Through, w.NewAt = later(w.Through, now), w.RetryAt
	}
}

// HeldUntil is when an operation over its allowance may make its next call.
func (w Waste) HeldUntil(hasNewWork bool) time.Time {
	if hasNewWork {
		return w.NewAt
	}
	return w.RetryAt
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

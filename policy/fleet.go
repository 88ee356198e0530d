package policy

import "time"

// A Fleet is what all workers share, as the callers of one provider see it. The pause
// and the budgets are the same for all providers, and the rest is that one's own.
type Fleet struct {
	// Now is the time, on the database's clock, at which this was read.
	Now    time.Time
	Paused bool
	Limits Limits

	Breaker Breaker
	// Failures counts the calls that the provider failed since it last answered one,
	// and Throttles its rate limits. FailingSince is when it began to fail.
	Failures, Throttles int
	FailingSince        time.Time
	// Cause and LastError describe the provider's last failure.
	Cause       Class
	LastError   string
	LastErrorAt time.Time

	NextProbe     time.Time
	ProbePassedAt time.Time
	ProbeFailedAt time.Time

	ThrottledUntil time.Time
	// SpentUntil is the end of the day whose budget has run out.
	SpentUntil time.Time
	// OutageAt is when any provider's breaker last opened.
	OutageAt time.Time
}

// slowProbe is how long a probe may hold the fleet before its state says so.
const slowProbe = 10 * time.Second

// State is ok, unavailable, misconfigured, throttled, over_budget or paused.
func (f Fleet) State() string {
	switch {
	case f.Paused:
		return Paused
	case f.SpentUntil.After(f.Now):
		return OverBudget
	case f.ThrottledUntil.After(f.Now) && f.Cause == Unavailable && (f.Throttles == 0 || f.Breaker != Open):
		return string(Unavailable) // the wait came with a failure
	case f.ThrottledUntil.After(f.Now):
		return string(Throttled)
	case f.Breaker == Open, f.Breaker == Probing && f.Now.Sub(f.LastErrorAt) > slowProbe:
		return string(f.Cause)
	default:
		return string(OK)
	}
}

// Failing is the [Fleet.Health] of a provider whose last calls have failed, while its
// breaker is not open.
const Failing = "failing"

// Health is [Fleet.State], or [Failing] where that would be ok in spite of failures.
func (f Fleet) Health() string {
	if state := f.State(); state != string(OK) || f.FailingSince.IsZero() {
		return state
	}
	return Failing
}

// held reports whether something other than the breaker forbids calls.
func (f Fleet) held() bool {
	return f.Paused || f.SpentUntil.After(f.Now) || f.ThrottledUntil.After(f.Now)
}

// Ready reports whether workers should pull work that needs the model.
func (f Fleet) Ready() bool { return f.Breaker == Closed && !f.held() }

func (f *Fleet) recordFailure(failure Failure) {
	f.Cause, f.LastError, f.LastErrorAt = failure.Class, failure.Detail, f.Now
	if f.FailingSince.IsZero() && (f.Cause == Unavailable || f.Cause == Misconfigured) {
		f.FailingSince = f.Now
	}
}

// recordAnswer notes that the provider has answered, whatever was wrong with the answer.
func (f *Fleet) recordAnswer() {
	if f.Failures, f.Throttles = 0, 0; f.Breaker != Open {
		f.FailingSince = time.Time{}
	}
}

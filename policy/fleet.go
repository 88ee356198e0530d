package policy

import "time"

// A Fleet is what all workers share about the model.
type Fleet struct {
	// Now is the time, on the database's clock, at which this was read.
	Now    time.Time
	Paused bool
	Limits Limits

	Breaker Breaker
	// Failures counts the calls in a row that the provider did not answer.
	Failures int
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
}

// slowProbe is how long a probe may hold the fleet before its state says so.
const slowProbe = 10 * time.Second

// State is ok, unavailable, misconfigured, throttled, over_budget or paused.
func (f Fleet) State() string {
	switch {
	case f.Paused:
		return "paused"
	case f.SpentUntil.After(f.Now):
		return OverBudget
	case f.ThrottledUntil.After(f.Now):
		return string(Throttled)
	case f.Breaker == Open, f.Breaker == Probing && f.Now.Sub(f.LastErrorAt) > slowProbe:
		return string(f.Cause)
	default:
		return string(OK)
	}
}

// held reports whether something other than the breaker forbids calls.
func (f Fleet) held() bool {
	return f.Paused || f.SpentUntil.After(f.Now) || f.ThrottledUntil.After(f.Now)
}

// Ready reports whether workers should pull work that needs the model.
func (f Fleet) Ready() bool { return f.Breaker == Closed && !f.held() }

func (f *Fleet) recordFailure(failure Failure) {
	f.Cause, f.LastError, f.LastErrorAt = failure.Class, failure.Detail, f.Now
}

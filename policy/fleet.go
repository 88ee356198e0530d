package policy

import "time"

// A Breaker is the state of the fleet's circuit breaker.
type Breaker string

// The states. Only [Closed] lets work call the model.
const (
	Closed  Breaker = "closed"
	Probing Breaker = "probing"
	Open    Breaker = "open"
)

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

// ProbeDue reports whether a probe may go out, should any work be waiting for one.
func (f Fleet) ProbeDue() bool { return !f.held() && !f.NextProbe.After(f.Now) }

// Observe updates f with the result of a call that was not a probe.
func (p Policy) Observe(f *Fleet, result Failure) {
	class := p.class(Extract, result.Class)
	switch class {
	case OK, BadOutput, Refused:
		f.Failures = 0 // whatever was wrong, the provider answered
	case Throttled:
		p.throttle(f, result)
	case Unavailable, Misconfigured, TooLarge: // a context may be too small for any call
		if f.Breaker == Open {
			return // the probe's account of the outage is the better one
		}
		f.note(result)
		f.Failures++
		if f.Breaker == Closed && p.BreakerFailures > 0 && (class == Misconfigured || f.Failures >= p.BreakerFailures) {
			f.Breaker, f.NextProbe = Probing, f.Now
		}
	case Integrity, Interrupted:
	}
}

// ObserveProbe updates f with the result of the probe sent at the given time.
// It reports whether the provider answered.
func (p Policy) ObserveProbe(f *Fleet, result Failure, sent time.Time) (passed bool) {
	switch result.Class {
	case OK, BadOutput, Refused:
		f.Breaker, f.Failures, f.ProbePassedAt = Closed, 0, f.Now
		return true
	case Throttled:
		p.throttle(f, result)
		f.NextProbe = f.ThrottledUntil
	case Interrupted:
		f.NextProbe = f.Now
	case Unavailable, Misconfigured, TooLarge, Integrity:
		if sent.Before(f.ProbePassedAt) {
			break // it hung, and a later probe has passed since
		}
		if result.Class != Unavailable {
			result.Class = Misconfigured // no input is smaller than the probe
		}
		f.note(result)
		f.ProbeFailedAt = f.Now
		if p.BreakerFailures > 0 {
			f.Breaker = Open
		}
	}
	return false
}

// throttle makes the fleet wait as long as it was told to, within reason. Waits
// that are too short to help are lengthened, by more each time.
func (p Policy) throttle(f *Fleet, result Failure) {
	wait := min(p.BackoffBase, 10*time.Second)
	if result.RetryAfter > 0 {
		wait = min(max(result.RetryAfter, min(wait, 10*time.Millisecond<<min(f.Failures, 10))), p.BackoffCap)
	}
	if !f.ThrottledUntil.After(f.Now) { // calls that were in flight together count once
		f.Failures++
	}
	if until := f.Now.Add(wait); until.After(f.ThrottledUntil) {
		f.ThrottledUntil = until
	}
	if f.Breaker != Open {
		f.note(result)
	}
}

func (f *Fleet) note(failure Failure) {
	f.Cause, f.LastError, f.LastErrorAt = failure.Class, failure.Detail, f.Now
}

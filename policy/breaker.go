package policy

import "time"

// A Breaker is the state of a provider's circuit breaker, which stops the fleet from
// calling it while it is down. A provider is known by its URL, model and key, so a worker
// with a stale key stops only itself.
//
// Failed calls alone never open it, because bad inputs could cause them. They
// set off a probe, a tiny fixed call, and only a failed probe opens the breaker:
//
//	        failures in a row,            probe fails
//	closed ─ or one misconfigured ─► probing ──────► open
//	  ▲                                 │              │
//	  └──────────── probe passes ───────┴──────────────┘
type Breaker string

// The states. Only [Closed] lets work call the model.
const (
	Closed  Breaker = "closed"
	Probing Breaker = "probing"
	Open    Breaker = "open"
)

// ProbeDue reports whether a probe may go out, should any work be waiting for one.
func (f Fleet) ProbeDue() bool { return !f.held() && !f.NextProbe.After(f.Now) }

// Observe updates f with the result of a call that was not a probe.
func (p Policy) Observe(f *Fleet, result Failure) {
	switch result.Class {
	case OK, BadOutput, Refused:
		f.recordAnswer()
	case Throttled:
		p.throttle(f, result)
	case Unavailable, Misconfigured, TooLarge: // a context may be too small for any call
		p.obeyRetryAfter(f, result)
		if f.Breaker == Open {
			return // the probe's error describes the outage better
		}
		f.recordFailure(result)
		f.Failures++
		if f.Breaker == Closed && p.BreakerFailures > 0 && (result.Class == Misconfigured || f.Failures >= p.BreakerFailures) {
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
		f.Breaker, f.ProbePassedAt = Closed, f.Now
		f.recordAnswer()
		return true
	case Throttled:
		p.throttle(f, result)
		f.NextProbe = f.ThrottledUntil
	case Interrupted:
		f.NextProbe = f.Now
	case Unavailable, Misconfigured, TooLarge, Integrity:
		if sent.Before(f.ProbePassedAt) {
			break // this probe hung, and a later one has passed since
		}
		if result.Class != Unavailable {
			result.Class = Misconfigured // no input is smaller than the probe
		}
		f.recordFailure(result)
		f.ProbeFailedAt = f.Now
		p.obeyRetryAfter(f, result)
		if p.BreakerFailures > 0 && f.Breaker != Open {
			f.Breaker, f.OutageAt = Open, f.Now
		}
	}
	return false
}

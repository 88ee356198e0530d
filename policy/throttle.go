package policy

import "time"

// defaultThrottle is the wait after a rate limit that names none.
const defaultThrottle = 10 * time.Second

// throttle makes the fleet wait as long as the provider asked, up to BackoffCap.
// If short waits keep ending in another rate limit, they double, up to the default.
func (p Policy) throttle(f *Fleet, result Failure) {
	wait := min(p.BackoffBase, defaultThrottle)
	if result.RetryAfter > 0 {
		least := min(wait, 10*time.Millisecond<<min(f.Throttles, 10))
		wait = min(max(result.RetryAfter, least), p.BackoffCap)
	}
	if !f.ThrottledUntil.After(f.Now) { // calls that were in flight together count once
		f.Throttles++
	}
	f.ThrottledUntil = later(f.ThrottledUntil, f.Now.Add(wait))
	if f.Breaker != Open {
		f.recordFailure(result)
	}
}

// obeyRetryAfter makes the fleet wait if a provider that failed has asked for that,
// as a 503 may.
func (p Policy) obeyRetryAfter(f *Fleet, result Failure) {
	if result.Class == Unavailable && result.RetryAfter > 0 {
		f.ThrottledUntil = later(f.ThrottledUntil, f.Now.Add(min(result.RetryAfter, p.BackoffCap)))
	}
}

// splitAfterThrottles is the number of rate limits after which a batch is
// halved. It is high because a busy fleet is throttled all the time.
const splitAfterThrottles = 10

// afterThrottle costs a task nothing at first. A task that is throttled again
// and again while other calls are answered may be the cause, and would stop the
// whole fleet with each try. Its batch is then halved, and it backs off.
func (p Policy) afterThrottle(t RetryState, c Call, f Fleet) RetryState {
	if othersAnswered := f.Throttles <= 1; othersAnswered {
		t.Throttles++
	}
	if t.Throttles >= splitAfterThrottles {
		t.MaxBatch, t.NotBefore = c.half(), f.Now.Add(p.Backoff(t.Throttles-splitAfterThrottles))
	}
	return t
}

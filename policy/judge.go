package policy

// A Call is a failed call, as one of its tasks sees it.
type Call struct {
	Failure Failure
	// Tasks counts the call's tasks, and Related what was shown beside them:
	// observations, or earlier turns.
	Tasks   int
	Related int
	// Retries is the operation's count before the call.
	Retries int
	// Woken is set if the operation was woken during the call.
	Woken bool
}

// Judge decides whose fault a failed call is, and hands t to the rule for that
// fault. t is as it was before the call, and f is the fleet after [Policy.Observe]
// has seen the failure.
//
// A chunk that was too large alone is for the caller to split. Judge gets it only
// if that can't be done.
func (p Policy) Judge(k Kind, t RetryState, c Call, f Fleet) RetryState {
	class := p.classFor(k, c.Failure)
	if class != Interrupted {
		t.Cause, t.Error = class, c.Failure.Detail
	}
	switch {
	case class == Interrupted, class == Misconfigured && f.Breaker == Open:
		// The worker or the provider is known to be at fault, so t pays nothing.
	case class == Throttled:
		t = p.afterThrottle(t, c, f)
	case class == TooLarge && (c.Tasks > 1 || c.Related > 0):
		t = afterTooLarge(t, c)
	case class == Unavailable && k.traits().endless:
		t = afterOutage(t, c)
		t.NotBefore = f.Now.Add(p.delayAfterOutage(t, c))
	default:
		t = p.charge(k, afterBadAnswer(k, t), c, f.Now)
	}
	if c.Woken && t.NotBefore.After(f.Now) {
		t.NotBefore = f.Now
	}
	return t
}

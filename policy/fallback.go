package policy

// Choose picks the provider for a call, given the fleet as each one sees it, in order of
// preference. A later one takes over only while those before it are down. A rate limit
// is no reason, since the call would then cost another model's price for a short wait.
func Choose(views []Fleet) (index int, ready bool) {
	for i, f := range views {
		if f.Ready() {
			return i, true
		}
		// A provider that has failed and asked for a wait can't be probed until that is over.
		if down := f.Breaker == Open || f.Breaker == Probing && f.ThrottledUntil.After(f.Now); !down {
			break
		}
	}
	return 0, false
}

// WithFallback is p for a provider that has a fallback. It is probed after its first
// failure, so that no task uses up its attempts before the fallback takes over.
func (p Policy) WithFallback() Policy {
	p.BreakerFailures = min(p.BreakerFailures, 1)
	return p
}

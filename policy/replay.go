package policy

import "time"

// ReplayAt is when a task given up now is put back, provided that a probe passes,
// or zero for never. Only a chunk given up in an outage is put back, since it was
// probably innocent, and at most AutoReplays times.
func (p Policy) ReplayAt(k Kind, t RetryState, now time.Time) time.Time {
	if !t.GaveUp || !k.traits().autoReplay || t.Cause != Unavailable || t.Replays >= p.AutoReplays {
		return time.Time{}
	}
	return now.Add(p.BackoffCap)
}

// RetriesAfterChange reports whether a mental model that was given up gets another
// attempt, when what it is asked about has changed for the nth time since. It does on
// the 1st, 2nd, 4th, 8th change and so on, so a busy bank can't keep it failing for ever.
func RetriesAfterChange(n int) bool { return n > 0 && n&(n-1) == 0 }

// ReplayHorizon is the latest [Policy.ReplayAt] that a probe which has just passed
// puts back. If the probe ended an outage, no replay needs to wait any longer.
func (p Policy) ReplayHorizon(endedOutage bool, now time.Time) time.Time {
	if endedOutage {
		return now.Add(p.BackoffCap)
	}
	return now
}

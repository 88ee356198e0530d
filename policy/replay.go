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

// ReplayHorizon is the latest [Policy.ReplayAt] that a probe which has just passed
// puts back. If the probe ended an outage, no replay needs to wait any longer.
func (p Policy) ReplayHorizon(endedOutage bool, now time.Time) time.Time {
	if endedOutage {
		return now.Add(p.BackoffCap)
	}
	return now
}

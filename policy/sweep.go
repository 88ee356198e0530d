package policy

import (
	"slices"
	"time"
)

// maxSweepDoublings bounds the wait between two sweeps of one operation.
const maxSweepDoublings = 6

// SweepAt is when op, if nothing touches it after now, is presumed to have lost
// its message, or zero for never. The grace is two leases, and doubles with each
// sweep, since the message may just be far back in a long queue.
func (p Policy) SweepAt(op Operation, now time.Time) time.Time {
	if op.Failed {
		return time.Time{}
	}
	if op.Owner == "" && op.BatchUntil.After(now) {
		now = op.BatchUntil // it has no message until then
	}
	due := slices.MaxFunc([]time.Time{now, op.NotBefore, op.LeaseUntil}, time.Time.Compare)
	return due.Add(2 * p.Lease << min(op.Sweeps, maxSweepDoublings))
}

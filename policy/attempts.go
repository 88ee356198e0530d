package policy

import "time"

// AttemptsLeft is the attempt cap: how many more failed calls a task may cause.
// A chunk or a fact starts with ExtractAttempts, 2 by default, and a refresh or a
// webhook with one more than TaskRetries.
//
// With one left, the task is sent alone, so that it is never given up for the
// fault of another in its batch. With none left it is given up: it keeps its text,
// and costs nothing more until it is replayed.
//
// The count is kept in Postgres, so neither a restart nor a redelivery resets it.
// The rest of this file is the moments at which it changes.
func (p Policy) AttemptsLeft(k Kind, t RetryState) int {
	allowed := p.ExtractAttempts
	if k.traits().fixedDelay {
		allowed = p.TaskRetries + 1
	}
	return max(allowed-t.Attempts, 0)
}

// Begin charges an attempt before the call is made. The charge stands only if the
// worker dies, which keeps a crash loop within the cap. The bool is false for an
// endless kind, which has nothing to record.
func (p Policy) Begin(k Kind, t RetryState) (RetryState, bool) {
	if k.traits().endless {
		return t, false
	}
	t.Attempts++
	t.Cause, t.Error = Unavailable, lostCall
	return t, true
}

// lostCall is the error that [Policy.Begin] leaves, for the case that the worker dies.
const lostCall = "the call's result was never recorded"

// ForgiveCrash refunds a chunk's first attempt if its worker died, since one crash is no
// evidence against a batch. The refund uses up an automatic replay, so the most calls that
// a chunk can cost stay the same, and a second crash splits the batch.
func (p Policy) ForgiveCrash(k Kind, t RetryState) RetryState {
	if k.traits().autoReplay && t.Error == lostCall && t.Attempts == 1 && t.Replays == 0 && p.AutoReplays > 0 {
		t.Attempts, t.Replays = 0, 1
	}
	return t
}

// charge charges an attempt after a call has failed. t is as it was before
// [Policy.Begin], and t.Cause is the failure's class.
func (p Policy) charge(k Kind, t RetryState, c Call, now time.Time) RetryState {
	t.Attempts++
	turnedDown := c.Tasks == 1 && (t.Cause == Refused || t.Cause == TooLarge)
	if turnedDown && (c.Related == 0 || k.traits().fixedDelay) {
		t.Attempts += p.AttemptsLeft(k, t) // the same call would get the same answer
	}
	spent := p.AttemptsLeft(k, t) == 0
	if t.Cause == Misconfigured {
		t.DoubtedAt = now
	}
	switch {
	case t.Cause == Integrity, spent && t.Cause == Misconfigured:
		t.NotBefore = now // Review settles it, once a wake or the probe has come
	case spent:
		t.GaveUp = true
	case turnedDown:
		t.NotBefore = now // what was shown beside it may be the cause, and waiting won't tell
	default:
		t.NotBefore = now.Add(p.delayAfterAttempt(k, t, c.Failure))
	}
	return t
}

// Review brings a due task up to date before a round uses it. If its last call
// was [Misconfigured] and the probe failed too, the provider was at fault and the
// attempt is refunded. A task with no attempts left is given up. The bool is false
// while that probe is still out.
func (p Policy) Review(k Kind, t RetryState, f Fleet) (RetryState, bool) {
	if !t.DoubtedAt.IsZero() {
		switch {
		case !f.ProbeFailedAt.Before(t.DoubtedAt):
			t.Attempts--
		case f.ProbePassedAt.Before(t.DoubtedAt) && f.Breaker != Closed:
			return t, false
		}
		t.DoubtedAt = time.Time{}
	}
	t.GaveUp = p.AttemptsLeft(k, t) == 0
	return t, true
}

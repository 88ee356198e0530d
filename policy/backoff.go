package policy

import "time"

// Backoff is the delay before the next try, given the retries so far. It starts
// at BackoffBase and doubles up to BackoffCap, where it stays. By default that is
// 60, 120, 240, 480 and 960 seconds, and then 1,800 for as long as it takes.
//
// Who counts the retries depends on the kind:
//
//   - A chunk counts its own attempts, so one that fails delays no other.
//   - A consolidation or an embedding backs off as a whole operation, and never
//     gives up in an outage. Any progress starts its schedule again.
//   - A refresh or a webhook waits TaskRetryDelay each time, with no doubling.
//
// A worker waits by handing its message back to JetStream with the delay.
func (p Policy) Backoff(retries int) time.Duration {
	delay := p.BackoffBase
	for ; retries > 0 && delay < p.BackoffCap; retries-- {
		delay += min(delay, p.BackoffCap-delay) // doubles, and can't overflow
	}
	return min(delay, p.BackoffCap)
}

// delayAfterAttempt is how long a task waits once it has been charged an attempt.
// A webhook's endpoint may ask for longer, up to BackoffCap. What a provider asks
// for holds the whole fleet instead.
func (p Policy) delayAfterAttempt(k Kind, t RetryState, f Failure) time.Duration {
	switch {
	case !k.traits().fixedDelay:
		return p.Backoff(t.Attempts - 1)
	case k.Billed():
		return p.TaskRetryDelay
	default:
		return max(p.TaskRetryDelay, min(f.RetryAfter, p.BackoffCap))
	}
}

// delayAfterOutage is how long a task of an endless kind waits when the provider
// did not answer. It waits as long as its operation, so that the bank's other
// tasks are tried first. A task that fails even alone follows its own count,
// which the progress of the others does not reset.
func (p Policy) delayAfterOutage(t RetryState, c Call) time.Duration {
	if c.Tasks == 1 {
		return p.Backoff(max(c.Retries, t.Strikes-1))
	}
	return p.Backoff(c.Retries)
}

// backOff counts a round that failed, and returns when op may run again, given
// when its next task is due.
func (p Policy) backOff(op *Operation, class Class, nextDue, now time.Time) time.Time {
	switch {
	case class == Unavailable && op.Kind.traits().endless:
		// If every task waits even longer, one of them keeps failing while the
		// rest of the bank makes progress. The bank is then in no outage.
		if until := now.Add(p.Backoff(op.Retries)); !nextDue.After(until) {
			op.Retries++
			return until
		}
	case class == Unavailable || class == BadOutput || class == Refused:
		op.Retries++
	}
	return nextDue
}

// freeTakeovers is how many retries an endless operation may have and still be
// taken over at once.
const freeTakeovers = 3

// takeOver counts the death of op's worker as a retry. An endless kind has no
// attempt cap to stop a crash loop, so after a few retries it backs off first.
func (p Policy) takeOver(op *Operation, now time.Time) {
	if op.Kind.traits().endless && op.Retries >= freeTakeovers {
		op.NotBefore = now.Add(p.Backoff(op.Retries))
	}
	op.Retries++
	op.Cause, op.LastError = string(Unavailable), "a worker's lease ran out"
	op.Fence, op.LeaseUntil = 0, time.Time{}
}

// GuardDelay is the delay for a message that Postgres could not decide about.
// It is short because no model was called.
func (p Policy) GuardDelay() time.Duration { return min(p.BackoffBase, 5*time.Second) }

// YieldsToFresh reports whether a request that has been delivered the given
// number of times should go to the back of the queue without running. JetStream
// serves redeliveries first, so failing banks could otherwise take every slot.
func YieldsToFresh(deliveries, waiting uint64) bool { return deliveries > 1 && waiting > 0 }

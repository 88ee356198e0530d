package policy

import "time"

// A Task is the retry state of one chunk, fact, mental model or webhook.
type Task struct {
	NotBefore time.Time
	// Attempts counts the failed calls that are held against it.
	Attempts int
	// Strikes counts the failed calls that it was in and that are not held
	// against it, though it may have caused them.
	Strikes int
	// MaxBatch limits the tasks in its next call; 0 is no limit.
	MaxBatch int
	// MaxRelated limits the observations shown beside it; -1 is no limit.
	MaxRelated int
	Cause      Class
	Error      string
	// DoubtedAt is set while its last attempt awaits a probe's verdict.
	DoubtedAt time.Time
	GaveUp    bool
	// Replays counts the times that it was put back with no operator.
	Replays int
}

// A Call is a failed call, as one of its tasks sees it.
type Call struct {
	Failure Failure
	// Tasks and Related count the tasks and the observations in the call.
	Tasks   int
	Related int
	// Retries is the operation's count before the call.
	Retries int
}

// patience is how many unavailable calls a fact sits through before its batch
// is halved, in case one of the facts is what brings the provider down.
const patience = 3

// fewRelated is enough observations for one fact.
const fewRelated = 8

// throttlePatience is higher, since a busy fleet is throttled all the time.
const throttlePatience = 10

// attempts is the cap for a task of kind k.
func (p Policy) attempts(k Kind) int {
	if k == Refresh || k == Webhook {
		return p.TaskRetries + 1
	}
	return p.ExtractAttempts
}

// class is c as kind k must treat it. With no probe to ask and no fleet to wait
// for, a provider's trouble is an outage like any other.
func (p Policy) class(k Kind, c Class) Class {
	if c == Misconfigured && (p.BreakerFailures == 0 || !k.UsesModel()) || c == Throttled && !k.UsesModel() {
		return Unavailable
	}
	return c
}

// MaxBatch is the most tasks that may share t's next call, t included, or 0 for
// any number. The last attempt is always made alone.
func (p Policy) MaxBatch(k Kind, t Task) int {
	if t.Attempts+1 >= p.attempts(k) {
		return 1
	}
	return t.MaxBatch
}

// Begin is t as it is recorded before a call, and so as it stays if the worker
// dies. The bool is false if there is nothing to record.
func (p Policy) Begin(k Kind, t Task) (Task, bool) {
	if k.endless() {
		return t, false
	}
	t.Attempts++
	t.Cause, t.Error = Unavailable, "the call's result was never recorded"
	return t, true
}

// Review brings a due task up to date before a round uses it. It refunds an
// attempt that a probe has blamed on the provider, and gives up a task that is
// at its cap. The bool is false while the probe is still out.
func (p Policy) Review(k Kind, t Task, f Fleet) (Task, bool) {
	if !t.DoubtedAt.IsZero() {
		switch {
		case !f.ProbeFailedAt.Before(t.DoubtedAt):
			t.Attempts--
		case f.ProbePassedAt.Before(t.DoubtedAt) && f.Breaker != Closed:
			return t, false
		}
		t.DoubtedAt = time.Time{}
	}
	t.GaveUp = t.Attempts >= p.attempts(k)
	return t, true
}

// Judge is what becomes of t, as it was before the call, now that the call has
// failed. f is the fleet after [Policy.Observe] has seen that failure. A chunk
// that was too large alone is for the caller to split; Judge gets it only if
// that can't be done.
func (p Policy) Judge(k Kind, t Task, c Call, f Fleet) Task {
	class, alone := p.class(k, c.Failure.Class), c.Tasks == 1
	if class == Interrupted {
		return t
	}
	t.Cause, t.Error = class, c.Failure.Detail

	switch {
	case class == Throttled:
		// Throttled time after time while others are answered, it may be the cause,
		// and would stop the fleet with each try.
		if f.Failures <= 1 {
			t.Strikes++
		}
		if t.Strikes >= throttlePatience {
			t.MaxBatch, t.NotBefore = (c.Tasks+1)/2, f.Now.Add(p.Backoff(t.Strikes-throttlePatience))
		}
		return t
	case class == Misconfigured && f.Breaker == Open:
		return t
	case class == TooLarge && (!alone || c.Related > 0):
		t.MaxBatch, t.MaxRelated = (c.Tasks+1)/2, c.Related/2
		return t
	case class == Unavailable && k.endless():
		t.Strikes++
		if t.Strikes >= patience {
			t.MaxBatch = (c.Tasks + 1) / 2
		}
		// Falling due no sooner than its operation puts it behind all others.
		// Once alone it keeps its own schedule, which their progress can't reset.
		t.NotBefore = f.Now.Add(p.Backoff(c.Retries))
		if alone {
			t.NotBefore = f.Now.Add(p.Backoff(max(c.Retries, t.Strikes-1)))
		}
		return t
	}

	t.Attempts++
	if alone && (class == Refused || class == TooLarge) {
		t.Attempts = max(t.Attempts, p.attempts(k))
	}
	if class == BadOutput && k == Consolidate && (t.MaxRelated < 0 || t.MaxRelated > fewRelated) {
		// A weak model that is shown many observations rambles on about them.
		t.MaxRelated = fewRelated
	}
	spent := t.Attempts >= p.attempts(k)
	if class == Misconfigured {
		t.DoubtedAt = f.Now
	}
	switch {
	case class == Integrity, spent && class == Misconfigured:
		t.NotBefore = f.Now // for Review to settle, once a wake or the probe comes
	case spent:
		t.GaveUp = true
	case k == Refresh || k == Webhook:
		t.NotBefore = f.Now.Add(p.TaskRetryDelay)
	default:
		t.NotBefore = f.Now.Add(p.Backoff(t.Attempts - 1))
	}
	return t
}

// ReplayAt is when a task given up now is put back, provided that a probe
// passes, or zero for never. Only an outage earns that: the chunk was probably
// innocent. A breaker that closes brings the time forward.
func (p Policy) ReplayAt(k Kind, t Task, now time.Time) time.Time {
	if !t.GaveUp || k != Extract || t.Cause != Unavailable || t.Replays >= p.AutoReplays {
		return time.Time{}
	}
	return now.Add(p.BackoffCap)
}

package policy

import (
	"context"
	"errors"
	"time"
)

// A Class says whose fault a failure is, and so what is done about it.
type Class string

// The classes. [Policy.Judge] gives each its consequence.
const (
	// OK is the class of no failure.
	OK Class = "ok"
	// BadOutput is an answer that can't be used: not JSON, cut off, invented ids.
	BadOutput Class = "bad_output"
	// Refused is a content filter.
	Refused Class = "refused"
	// TooLarge is an input past the model's context.
	TooLarge Class = "too_large"
	// Unavailable is a 5xx, a reset, a timeout, or a call with no recorded result.
	Unavailable Class = "unavailable"
	// Throttled is a rate limit.
	Throttled Class = "throttled"
	// Misconfigured is a bad key, no credit, no such model, or an unknown 4xx.
	// Whether the input caused it is left to a probe.
	Misconfigured Class = "misconfigured"
	// Integrity is a violated constraint or a wrong embedding dimension, which
	// no retry can fix.
	Integrity Class = "integrity"
	// Interrupted is a call that retaind itself cut short or set aside.
	Interrupted Class = "interrupted"
)

// A Failure is an error with a class.
type Failure struct {
	Class Class
	// Detail is logged and stored, so it holds no secret and no remembered text.
	Detail string
	// RetryAfter is the wait that the provider asked for, or 0.
	RetryAfter time.Duration
	// OfAccount marks a [Misconfigured] failure that no input can have caused, such as
	// a bad key or no credit.
	OfAccount bool
}

func (f *Failure) Error() string { return string(f.Class) + ": " + f.Detail }

// Classify returns the failure in err's chain. An error with none is
// [Unavailable], which is bounded and replayable, and nil is [OK].
func Classify(err error) Failure {
	if f, ok := errors.AsType[*Failure](err); ok {
		return *f
	}
	switch {
	case err == nil:
		return Failure{Class: OK}
	case errors.Is(err, context.Canceled):
		return Failure{Class: Interrupted, Detail: "the call was cut short"}
	default:
		return Failure{Class: Unavailable, Detail: err.Error()}
	}
}

// ClassifyCall is [Classify] for the result of a call that the worker made under
// ctx. A call counts as [Interrupted], which costs no attempt, only if ctx has
// ended. Otherwise a model that returns a cancellation would be retried for ever.
func ClassifyCall(ctx context.Context, err error) Failure {
	f := Classify(err)
	if err != nil && (f.Class == "" || f.Class == OK || f.Class == Interrupted && ctx.Err() == nil) {
		f.Class = Unavailable
	}
	return f
}

// classFor is f's class as kind k must treat it. A bad key is normally settled by a
// probe, and a rate limit by the fleet's throttle. Where k has neither, they
// count as an outage. So does a fault of the account where an outage costs no
// attempt, since that fault may be over before the probe is sent.
func (p Policy) classFor(k Kind, f Failure) Class {
	noProbe := p.BreakerFailures == 0 || !k.Billed()
	if f.Class == Misconfigured && (noProbe || f.OfAccount && k.traits().endless) || f.Class == Throttled && !k.Billed() {
		return Unavailable
	}
	return f.Class
}

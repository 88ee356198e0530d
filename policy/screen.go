package policy

// Withheld is the kind under which an observation that makes calls fail is listed among
// the failures, and replayed. No operation has it.
const Withheld Kind = "withheld"

// Screens reports whether the observations beside t should be tested after its call
// has failed in the given way, in case one of them is the cause. The test costs calls,
// so it is made once in a chain of retries, and for a content filter every time.
func (p Policy) Screens(t RetryState, class Class) bool {
	switch class {
	case Refused:
		return true
	case BadOutput:
		return t.Attempts == 0
	case Misconfigured:
		return t.Attempts == 1 // that attempt stood, so the probe has passed
	case Unavailable:
		return t.Attempts+t.Strikes == splitAfterFailures-1
	default:
		return false
	}
}

// FindCulprit finds one of n observations that makes calls fail, in about log2(n) + 4
// calls. fails makes a harmless call that shows those from one index up to another, and
// reports whether it failed in the same way. One is blamed only if it fails alone twice,
// while a call with none of them passes.
func FindCulprit(n int, fails func(from, to int) bool) (index int, found bool) {
	if n == 0 || !fails(0, n) || fails(0, 0) {
		return 0, false
	}
	from, to := 0, n
	for to-from > 1 {
		if middle := (from + to) / 2; fails(from, middle) {
			to = middle
		} else {
			from = middle
		}
	}
	for range 2 {
		if !fails(from, to) {
			return 0, false
		}
	}
	return from, true
}

package policy

// MaxBatch is the most tasks that may share t's next call, t included, or 0 for
// any number. The last attempt is always made alone.
func (p Policy) MaxBatch(k Kind, t RetryState) int {
	if p.AttemptsLeft(k, t) <= 1 {
		return 1
	}
	return t.MaxBatch
}

// NextBatch returns how many tasks, counting from the first, share the next call.
// That is at least one and at most limit. Tasks go only with others of the same
// [Policy.MaxBatch], so those that have failed before can't spoil fresh ones.
func (p Policy) NextBatch(k Kind, tasks []RetryState, limit int) int {
	most := p.MaxBatch(k, tasks[0])
	if most > 0 {
		limit = min(limit, most)
	}
	n := 1
	for n < min(limit, len(tasks)) && p.MaxBatch(k, tasks[n]) == most {
		n++
	}
	return n
}

// BackgroundTurns is how many earlier turns of a conversation an extraction is shown.
const BackgroundTurns = 4

// Background is how many earlier turns may be shown beside a chunk. Its last attempt
// has none, so that it is never given up for the fault of an earlier turn.
func (p Policy) Background(t RetryState) int {
	switch {
	case p.AttemptsLeft(Extract, t) <= 1:
		return 0
	case t.MaxRelated >= 0:
		return min(t.MaxRelated, BackgroundTurns)
	default:
		return BackgroundTurns
	}
}

func (c Call) half() int { return (c.Tasks + 1) / 2 }

// afterTooLarge halves the batch, and what is shown beside it.
func afterTooLarge(t RetryState, c Call) RetryState {
	t.MaxBatch, t.MaxRelated = c.half(), c.Related/2
	return t
}

// splitAfterFailures is the number of provider failures after which a batch is
// halved, in case one of its facts causes them.
const splitAfterFailures = 3

func afterOutage(t RetryState, c Call) RetryState {
	if t.Strikes++; t.Strikes >= splitAfterFailures {
		t.MaxBatch = c.half()
	}
	return t
}

// fewRelated is enough observations for one fact.
const fewRelated = 8

// afterBadAnswer shows fewer observations next time, because a weak model that
// is shown many writes about all of them until its answer is cut off.
func afterBadAnswer(k Kind, t RetryState) RetryState {
	if t.Cause == BadOutput && k.traits().rewritesObservations && (t.MaxRelated < 0 || t.MaxRelated > fewRelated) {
		t.MaxRelated = fewRelated
	}
	return t
}

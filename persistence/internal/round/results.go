package round

import (
	"slices"
	"time"

	"github.com/retaind/retaind/persistence/internal/kinds"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/policy"
)

// save decides what becomes of each of a round's tasks.
func (s *saving) save(c *commit) {
	for _, task := range c.spent {
		s.record(c, task, task.RetryState)
	}
	for _, call := range c.calls {
		switch {
		case len(call.Tasks) == 0 && call.Reservation != nil: // it only tested observations
		case call.Culprit != 0:
			withhold(s.Tx, c.Bank, call.Culprit, call.Failure)
			s.fail(c, call, policy.Failure{Class: policy.Interrupted})
		case call.Failure.Class != policy.OK:
			s.fail(c, call, call.Failure)
		case kinds.Of(c.Kind).ShowsObservations && s.anyErased(call):
			s.fail(c, call, policy.Failure{Class: policy.Interrupted})
		default:
			s.succeed(c, call)
		}
	}
	s.countWaste(c)
	for _, task := range c.Tasks {
		if task.NewVector && !slices.Contains(s.finished, task.TaskKey) {
			s.Exec(`UPDATE tasks SET vector = $3 WHERE id = $1 AND kind = $2`, task.ID, task.Kind, task.Vector)
		}
	}
}

// countWaste adds a round's wasted calls to its bank's waste.
func (s *saving) countWaste(c *commit) {
	var tokens int64
	var added time.Time
	wasted := false
	for _, call := range c.calls {
		if call.Reservation == nil {
			continue
		}
		if len(call.Tasks) > 0 { // else it tests the observations of the call before it, and counts as that does
			newest := slices.MaxFunc(call.Tasks, func(a, b *kinds.Task) int { return a.CreatedAt.Compare(b.CreatedAt) })
			if wasted = s.Rules.Policy.Wasted(s.wasted.Of(c.Request), newest.RetryState, newest.CreatedAt, call.Failure.Class, s.fleet); wasted && newest.CreatedAt.After(added) {
				added = newest.CreatedAt
			}
		}
		// A failure that reports no usage may still have been billed for its input. A batch
		// that is turned away as too large is not, and halving it is ordinary work.
		if used := call.Answer.Usage.Total(); wasted && (used > 0 || call.Failure.Class == policy.TooLarge && len(call.Tasks) > 1) {
			tokens += used
		} else if wasted && call.Failure.Class != policy.OK {
			tokens += call.Most.Input
		}
	}
	if tokens > 0 {
		s.wasted.Add(c.Request, tokens, added)
	}
}

// anyErased reports whether some of a call's prompt was erased during the call.
func (s *saving) anyErased(call *kinds.Call) bool {
	for _, o := range call.Prompt.Observations {
		if _, ok := s.Tags[o.ID]; !ok {
			return true
		}
	}
	return slices.ContainsFunc(call.Tasks, func(task *kinds.Task) bool { return !s.Exists(task) })
}

func (s *saving) succeed(c *commit, call *kinds.Call) {
	s.savers[c.Kind].Save(c.Bank, call)
	for _, task := range call.Tasks {
		switch {
		case !s.Exists(task):
			continue
		case s.Current(task):
			s.finished = append(s.finished, task.TaskKey)
		default: // it was added again during the call, and starts afresh
			s.States = append(s.States, queue.TaskState{TaskKey: task.TaskKey, RetryState: policy.RetryState{NotBefore: s.Now, MaxRelated: -1}})
		}
		c.result.Done++
	}
}

func (s *saving) fail(c *commit, call *kinds.Call, failure policy.Failure) {
	saver := s.savers[c.Kind]
	if failure.Class != policy.Interrupted && c.result.Failure.Class != policy.Integrity {
		c.result.Failure = failure
	}
	related := len(call.Prompt.Observations) + len(call.Prompt.Background)
	if failure.Class == policy.TooLarge && len(call.Tasks) == 1 && related == 0 && saver.Split(c.Bank, call.Tasks[0]) {
		return
	}
	failed := policy.Call{Failure: failure, Tasks: len(call.Tasks), Related: related, Retries: c.op.Retries, Woken: c.op.Woken}
	gaveUpBefore := c.result.GaveUp
	for _, task := range call.Tasks {
		s.record(c, task, s.Rules.Policy.Judge(c.Kind, task.RetryState, failed, s.fleet))
	}
	if failure.Class != policy.Interrupted {
		c.result.Failed += len(call.Tasks)
		saver.Failed(c.Bank, call, c.result.GaveUp-gaveUpBefore, c.op.Retries)
	}
}

// record stores the state of a task that is not done.
func (s *saving) record(c *commit, task *kinds.Task, state policy.RetryState) {
	if !s.Exists(task) {
		return
	}
	if state.GaveUp && s.Rules.FailLoudly && kinds.Of(c.Kind).FailsLoudly {
		state.GaveUp, c.result.Fatal = false, &policy.Failure{Class: state.Cause, Detail: state.Error}
	}
	s.States = append(s.States, queue.TaskState{TaskKey: task.TaskKey, RetryState: state})
	if state.Attempts > 0 {
		s.savers[c.Kind].Charged(task)
	}
	if state.GaveUp {
		c.result.GaveUp++
		s.savers[c.Kind].GaveUp(c.Bank, task, state)
	}
}

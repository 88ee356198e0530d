package round

import (
	"slices"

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
		case call.Failure.Class != policy.OK:
			s.fail(c, call, call.Failure)
		case kinds.Of(c.Kind).ShowsObservations && s.anyErased(call):
			s.fail(c, call, policy.Failure{Class: policy.Interrupted})
		default:
			s.succeed(c, call)
		}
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

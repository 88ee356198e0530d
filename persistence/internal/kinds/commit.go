package kinds

import (
	"github.com/retaind/retaind/persistence/internal/ledger"
	"github.com/retaind/retaind/persistence/internal/queue"
)

// A Commit is the transaction in which rounds end, as their savers see it.
type Commit struct {
	*queue.Tx
	Ledger *ledger.Ledger
	// Revisions and Tags hold the tasks and the observations that still exist, of
	// those that the rounds were given. The rest were erased during the calls.
	Revisions map[queue.TaskKey]int
	Tags      map[int64][]string

	// Added are tasks for subjects that this transaction creates, and AddedAgain
	// for subjects that may have one already.
	Added, AddedAgain queue.NewTasks
	States            []queue.TaskState
}

// Exists reports whether a task has not been erased.
func (c *Commit) Exists(task *Task) bool {
	_, ok := c.Revisions[task.TaskKey]
	return ok
}

// Current reports whether a task is as its round loaded it, so that an answer completes it.
func (c *Commit) Current(task *Task) bool {
	revision, ok := c.Revisions[task.TaskKey]
	return ok && revision == task.Revision
}

package kinds

import (
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/policy"
)

var all = map[policy.Kind]Kind{
	policy.Extract:     extract,
	policy.Consolidate: consolidate,
	policy.Refresh:     refresh,
	policy.Embed:       embed,
}

// Of returns how the tasks of a kind are stored.
func Of(kind policy.Kind) Kind {
	if k, ok := all[kind]; ok {
		return k
	}
	return Kind{Subject: `SELECT t.payload::text AS text`, NewSaver: func(*Commit) Saver { return nothing{} }}
}

// A Kind is how the tasks of one kind of operation are stored.
type Kind struct {
	// Subject is a query for what the task t is about. Its columns are fields of [Subject].
	Subject string
	// ShowsObservations gives its rounds the bank's newest observations. Its answer
	// may then hold any of the prompt's text, so it is thrown away if any was erased.
	ShowsObservations bool
	// ShowsBackground gives its rounds their [Conversations].
	ShowsBackground bool
	// FailsLoudly subjects it to the rule of that name.
	FailsLoudly bool
	// Reopened, if set, is told of tasks that a replay has put back.
	Reopened func(t *queue.Tx, ids []int64)
	// NewSaver returns its saver for one transaction.
	NewSaver func(*Commit) Saver
}

// A Saver saves the results of the rounds of one kind that share a transaction.
// It gathers them first, so that each table is written once.
type Saver interface {
	// Save takes the answer of a call that went well.
	Save(bank string, call *Call)
	// Split cuts a task that is too large alone into smaller ones, and reports whether it could.
	Split(bank string, task *Task) bool
	// Failed is told of a call that failed, after its tasks were judged. gaveUp
	// counts those that were given up, and retries is the operation's count.
	Failed(bank string, call *Call, gaveUp, retries int)
	// Charged is told of a task that is not done, and has used up an attempt or more.
	Charged(task *Task)
	// GaveUp is told of a task that was given up.
	GaveUp(bank string, task *Task, state policy.RetryState)
	// Write queues the statements, after those that store the tasks.
	Write()
	// Report acts on what those statements have read.
	Report()
}

// nothing is a Saver that does nothing, for others to embed.
type nothing struct{}

func (nothing) Save(string, *Call)                      {}
func (nothing) Split(string, *Task) bool                { return false }
func (nothing) Failed(string, *Call, int, int)          {}
func (nothing) Charged(*Task)                           {}
func (nothing) GaveUp(string, *Task, policy.RetryState) {}
func (nothing) Write()                                  {}
func (nothing) Report()                                 {}

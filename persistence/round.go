package persistence

import (
	"context"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/kinds"
	"github.com/retaind/retaind/persistence/internal/ledger"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/persistence/internal/round"
	"github.com/retaind/retaind/policy"
)

// MaxRelated is the most observations that one call is shown.
const MaxRelated = round.MaxRelated

// A Round is one bounded turn at an operation, under a lease. It goes through
// [Writer.Claim], [Writer.Admit] if it calls the model, and [Writer.Commit].
type Round struct {
	Request
	// Fleet is as last seen, by Claim or Admit. Its limit for a bank is this bank's.
	Fleet policy.Fleet
	// Tasks are due, and in the order in which to try them.
	Tasks []*Task
	// Observations are a consolidating or refreshing bank's newest. If there are
	// no more than [MaxRelated], they are all that it has.
	Observations []memory.Observation

	// Instructions are the bank's setting of that name.
	Instructions string

	// Calls is for the caller to fill before Commit, each with its result.
	Calls []*Call

	inner *round.Round
}

// Extraction is the prompt for some of the round's tasks, with up to the given number
// of earlier turns of each of their conversations as background.
func (r *Round) Extraction(tasks []*Task, background int) memory.Prompt {
	prompt := r.inner.Conversations.Prompt(innerTasks(tasks), background)
	prompt.Instructions = r.Instructions
	return prompt
}

// A Task is one piece of pending work. Which of its subjects is set depends on its kind.
type Task struct {
	// ID is that of its subject.
	ID int64
	// Task is its [policy.RetryState].
	policy.Task

	Chunk memory.Chunk // extract
	Fact  memory.Fact  // consolidate
	// Text is a mental model's question, the text to embed, or a webhook's body.
	Text string
	// Trace is the traceparent of the event behind a chunk or fact.
	Trace string

	inner *kinds.Task
}

func publicTask(t *kinds.Task) *Task {
	return &Task{ID: t.ID, Task: t.RetryState, Chunk: t.Chunk(), Fact: t.Fact(), Text: t.Text, Trace: t.Trace, inner: t}
}

func innerTasks(tasks []*Task) []*kinds.Task {
	return convert(tasks, func(t *Task) *kinds.Task { return t.inner })
}

// Answered reports whether the task's mental model already has its answer from
// these observations, so that asking again would only cost money.
func (t *Task) Answered(evidence []memory.Observation) bool { return t.inner.Answered(evidence) }

// WouldFailAgain reports whether the task's mental model has been given up, and these
// observations are no reason to ask again.
func (t *Task) WouldFailAgain(evidence []memory.Observation) bool {
	return t.inner.WouldFailAgain(evidence)
}

// Vector is that of the task's text as a search, if [Task.KeepVector] has been given one.
func (t *Task) Vector() []float32 { return t.inner.Vector }

// KeepVector keeps a vector with the task, so that a retry need not pay for it again.
func (t *Task) KeepVector(vector []float32) { t.inner.Vector, t.inner.NewVector = vector, true }

// A Call is one try at some of a round's tasks. One with no tasks tests the
// observations of the call before it, and its answer is not saved.
type Call struct {
	Tasks  []*Task
	Prompt memory.Prompt
	// Most is what Admit reserves for it.
	Most memory.Usage

	// Failure is how it went, which is of class [policy.OK] if it went well.
	Failure policy.Failure
	// Answer has passed [memory.Prompt.Check]. Its usage counts even on failure.
	Answer memory.Answer
	// Vectors are the result of embedding, one for each task.
	Vectors [][]float32
	// Culprit is the observation that was found to cause the failure, or 0. It is
	// withheld from later prompts, and the tasks pay nothing for the call.
	Culprit int64

	reservation *ledger.Reservation
}

func innerCall(c *Call) *kinds.Call {
	return &kinds.Call{
		Tasks: innerTasks(c.Tasks), Prompt: c.Prompt, Most: c.Most,
		Reservation: c.reservation, Failure: c.Failure, Answer: c.Answer, Vectors: c.Vectors, Culprit: c.Culprit,
	}
}

// Claim decides about the delivery of a request. If the reply is [policy.Run]
// it has taken the lease, and returns a round with up to the given number of tasks.
func (w *Writer) Claim(ctx context.Context, request Request, message string, tasks int) (policy.Reply, *Round, error) {
	reply, r, err := w.rounds.Claim(ctx, queue.Request(request), message, tasks)
	if r == nil {
		return reply, nil, err
	}
	return reply, &Round{Request: request, Fleet: r.Fleet, Tasks: convert(r.Tasks, publicTask), Observations: r.Observations, Instructions: r.Instructions, inner: r}, nil
}

// Renew extends the round's lease, or returns [ErrFenced].
func (w *Writer) Renew(ctx context.Context, r *Round) error { return w.rounds.Renew(ctx, r.inner) }

// Admit asks to make the calls. For as many as the fleet and the budgets allow,
// counting from the first, it reserves the tokens and records the attempt. Those
// must then be committed. If there are none, the admission says why.
//
// Set smallest if the first call is the smallest that the round can make: a budget
// that can't pay for it then holds the bank or the fleet. Whatever has been erased
// since the claim is taken out of the calls. The tokens of the calls that are already
// in r.Calls are settled first, so that they are not in the way.
func (w *Writer) Admit(ctx context.Context, r *Round, calls []*Call, smallest bool) (int, policy.Admission, error) {
	inner := convert(calls, innerCall)
	admitted, answer, err := w.rounds.Admit(ctx, r.inner, convert(r.Calls, innerCall), inner, smallest)
	r.Fleet = r.inner.Fleet
	for i, call := range calls {
		if len(inner[i].Tasks) < len(call.Tasks) {
			call.Tasks = convert(inner[i].Tasks, publicTask)
		}
		call.Prompt, call.reservation = inner[i].Prompt, inner[i].Reservation
	}
	return admitted, answer, err
}

// Committed is what a round came to.
type Committed struct {
	Reply    policy.Reply
	Requests []Request
	Fleet    policy.Fleet
	// Done, Failed and GaveUp count tasks.
	Done, Failed, GaveUp int
	// Failure is the last that a call met, or has no class.
	Failure policy.Failure
	// Fatal is set where [Rules.FailLoudly] kept a chunk from being given up.
	Fatal *policy.Failure
}

// Commit ends a round: it saves the answers of its calls, judges the tasks of
// those that failed, settles their tokens, and gives up the lease. A round that
// was fenced off has only its tokens settled, and gets [ErrFenced]. After any
// other error Commit is safe to repeat.
func (w *Writer) Commit(ctx context.Context, r *Round) (Committed, error) {
	result, err := w.rounds.Commit(ctx, r.inner, convert(r.Calls, innerCall))
	requests, err := toPublish(result.Requests, err)
	return Committed{
		Reply: result.Reply, Requests: requests, Fleet: result.Fleet,
		Done: result.Done, Failed: result.Failed, GaveUp: result.GaveUp, Failure: result.Failure, Fatal: result.Fatal,
	}, err
}

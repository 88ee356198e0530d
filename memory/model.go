package memory

import (
	"context"
	"time"
)

// A Chunk is an event's content, or a run of its sentences if it is long. It
// is the unit of extraction.
type Chunk struct {
	ID      int64
	Text    string
	Role    string
	Name    string
	Context string
	// Document names the conversation or document that the chunk is part of. The
	// chunks that have none count as one conversation.
	Document string
	// Time is the event's, in its stated zone, which decides what "yesterday" means.
	Time time.Time
}

// A Fact is one self-contained statement.
type Fact struct {
	ID      int64
	Text    string
	Speaker string
	// Time is when it happened or held, and StatedAt when it was said. They are
	// equal if the fact has no date of its own.
	Time     time.Time
	StatedAt time.Time
	// Sources are the chunks it was drawn from.
	Sources []int64
}

// An Observation is what a bank believes, given the facts that support it.
type Observation struct {
	ID   int64
	Text string
	// FactKey is the [Fact.Key] of its latest fact, or 0. With it, a repeat of that
	// fact is known though the observation is worded differently.
	FactKey int64
	// Time and StatedAt come from its facts, as [Prompt.Times] says.
	Time     time.Time
	StatedAt time.Time
}

// An Action is a way to change a bank's observations.
type Action string

// The actions. Observations that no change names stay as they are.
const (
	// Create adds an observation.
	Create Action = "create"
	// Update adds facts to one observation. A new text replaces the old one,
	// which is kept as history.
	Update Action = "update"
	// Merge is an Update of the first observation that also takes over the
	// facts of the others, which become history.
	Merge Action = "merge"
	// Supersede adds an observation and makes history of those it contradicts.
	Supersede Action = "supersede"
	// Archive adds an observation straight to history, because something stated
	// later contradicts it: the one observation named, or else the outcome of
	// the change that holds the fact [Change.OutdatedBy].
	Archive Action = "archive"
)

// A Change is one step of a consolidation.
type Change struct {
	Action       Action
	Text         string
	Facts        []int64
	Observations []int64
	OutdatedBy   int64
}

// A Purpose is what a model is asked to do. It also names the call's JSON schema.
type Purpose string

// The purposes.
const (
	Extract     Purpose = "extract"     // Chunks give Facts
	Consolidate Purpose = "consolidate" // Facts and related Observations give Changes
	Refresh     Purpose = "refresh"     // a Question and Observations give a Text
	Probe       Purpose = "probe"       // a tiny fixed extraction, which holds nobody's text

	// Reflect names a Refresh with [Prompt.Cite]. It is never a prompt's Task, so a model
	// that can refresh can also reflect.
	Reflect Purpose = "reflect"
)

// A Prompt is the input of one model call. All of it comes from one bank.
type Prompt struct {
	Task Purpose
	// Chunks are what an extraction draws facts from. Those of one Document are in
	// the order in which they were said, and may have others between them.
	Chunks []Chunk
	// Background holds the turns that came just before the Chunks of the same
	// Document, oldest first. They explain a reply such as "Yes, last spring.", but
	// yield no facts and can't be cited. A model ignores the background of a
	// Document that has no chunk in the prompt.
	Background   []Chunk
	Facts        []Fact
	Observations []Observation
	Question     string
	// Instructions are an operator's own, such as "Keep no health data". They steer
	// an extraction or a consolidation. A model obeys them, so they must never hold
	// remembered text.
	Instructions string
	// Cite asks a Refresh for [Answer.Sources] too. A model may ignore it.
	Cite bool
}

// Purpose is p's Task, or [Reflect].
func (p Prompt) Purpose() Purpose {
	if p.Task == Refresh && p.Cite {
		return Reflect
	}
	return p.Task
}

// An Answer is the result of one model call.
type Answer struct {
	Facts   []Fact
	Changes []Change
	Text    string
	Usage   Usage
	// Sources are the ids of the Observations that Text rests on, if the prompt has Cite.
	// Nil means that the model does not say, so any of them may be.
	Sources []int64
}

// A Model extracts, consolidates and answers. It is safe for concurrent use. It
// may also say which provider it calls; see [IdentityOf].
type Model interface {
	// Size returns the most that asking p should use, and whether p fits the
	// model's context. It makes no call.
	Size(p Prompt) (most Usage, fits bool)
	// Ask makes one call and never retries it. The answer's Usage is set even
	// beside an error, if the call may have been billed. An error holds none of
	// the prompt's text; a policy.Failure in its chain gives its class.
	Ask(ctx context.Context, p Prompt) (Answer, error)
}

// An Embedder turns texts into vectors, one each and in order. Its errors are
// like those of [Model.Ask]. To report what a call used, it may also have the method
//
//	EmbedUsage(ctx context.Context, texts []string) ([][]float32, Usage, error)
type Embedder interface {
	Embed(ctx context.Context, texts []string) ([][]float32, error)
}

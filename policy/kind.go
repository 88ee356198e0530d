package policy

import "slices"

// A Kind is a kind of operation.
type Kind string

// The kinds.
const (
	Extract     Kind = "extract"
	Consolidate Kind = "consolidate"
	Refresh     Kind = "refresh"
	Embed       Kind = "embed"
	Webhook     Kind = "webhook"
)

// traits are all that the rules know about a kind.
type traits struct {
	kind Kind
	// usesModel kinds call the language model, and embeds kinds the embedder.
	usesModel, embeds bool
	// endless kinds never give up in an outage: the whole operation backs off,
	// at no cost to its tasks. Other kinds retry task by task, up to a cap.
	endless bool
	// fixedDelay kinds go by [Policy.TaskRetries] and [Policy.TaskRetryDelay].
	// Others go by [Policy.ExtractAttempts] and the backoff schedule.
	fixedDelay bool
	// autoReplay puts back a task that was given up in an outage.
	autoReplay bool
	// rewritesObservations kinds are shown fewer of them after a bad answer.
	rewritesObservations bool
	// batches kinds wait as [Batching] says. With callEach, each task needs a call of
	// its own, so no batch is ever full, and the wait only spaces the calls out.
	batches, callEach bool
}

// kinds lists each kind after those that give it work.
var kinds = []traits{
	{kind: Extract, usesModel: true, autoReplay: true, batches: true},
	{kind: Consolidate, usesModel: true, endless: true, rewritesObservations: true, batches: true},
	{kind: Refresh, usesModel: true, fixedDelay: true, batches: true, callEach: true},
	{kind: Embed, embeds: true, endless: true},
	{kind: Webhook, fixedDelay: true},
}

// Kinds returns every kind, each after those that give it work.
func Kinds() []Kind {
	all := make([]Kind, len(kinds))
	for i, k := range kinds {
		all[i] = k.kind
	}
	return all
}

// stage is k's place in the list, or -1 for a kind of a later release.
func (k Kind) stage() int { return slices.IndexFunc(kinds, func(t traits) bool { return t.kind == k }) }

func (k Kind) traits() traits {
	if i := k.stage(); i >= 0 {
		return kinds[i]
	}
	return traits{}
}

// UsesModel reports whether k calls the language model.
func (k Kind) UsesModel() bool { return k.traits().usesModel }

// Billed reports whether k's calls cost tokens, and so answer to the [Fleet].
func (k Kind) Billed() bool { return k.traits().usesModel || k.traits().embeds }

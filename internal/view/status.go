package view

import (
	"slices"
	"time"

	"github.com/retaind/retaind/policy"
)

// Status is the state of the fleet, of a tenant, or of one bank.
type Status struct {
	Tenant string    `json:"tenant,omitempty"`
	Bank   string    `json:"bank_id,omitempty"`
	Time   time.Time `json:"time"` // the database's
	// Namespace is that of the worker's streams and subjects.
	Namespace string `json:"namespace,omitempty"`
	// Backlog counts the retain messages that are not yet in Postgres. All messages up to
	// the stream sequence StoredThrough are. Both describe the whole fleet, even in a
	// bank's status, so a key is told no Backlog.
	Backlog       uint64 `json:"backlog"`
	StoredThrough uint64 `json:"stored_through"`
	// Stalled is set while events can't be stored. It too describes the whole fleet.
	Stalled Stall `json:"stalled,omitempty"`
	Counts
	OldestPendingSeconds float64         `json:"oldest_pending_seconds"`
	Operations           OperationCounts `json:"operations"`
	Failed               FailedCounts    `json:"failed"`
	Model                Model           `json:"model"`
	// Outbox is only in the fleet's status.
	Outbox Outbox `json:"outbox,omitzero"`
	// Recoveries are those of the last day, latest first. Only the fleet's status has them.
	Recoveries []Recovery `json:"recoveries,omitempty"`
	// Usage is today's ledger, by kind and result.
	Usage []Usage `json:"usage"`
}

// Outbox tells of the outcomes that wait in Postgres to be published.
type Outbox struct {
	Outcomes      int64   `json:"outcomes"`
	OldestSeconds float64 `json:"oldest_seconds"`
}

// Delayed reports whether outcomes have waited longer than they do in a fleet that is well.
func (o Outbox) Delayed() bool { return o.OldestSeconds >= 10 }

// Oldest writes how long the oldest has waited.
func (o Outbox) Oldest() string { return Span(time.Duration(o.OldestSeconds * float64(time.Second))) }

// Counts is how much a bank, or the fleet, holds.
type Counts struct {
	Events       EventCounts `json:"events"`
	Facts        FactCounts  `json:"facts"`
	Observations int64       `json:"observations"`
}

// EventCounts counts events by state. GaveUp is a part of Ingested.
type EventCounts struct {
	Pending   int64 `json:"pending"`
	Ingested  int64 `json:"ingested"`
	GaveUp    int64 `json:"gave_up"`
	Duplicate int64 `json:"duplicate"`
	Rejected  int64 `json:"rejected"`
}

// FactCounts counts facts. Unconsolidated leaves out those set aside.
type FactCounts struct {
	Total          int64 `json:"total"`
	Unconsolidated int64 `json:"unconsolidated"`
	SetAside       int64 `json:"set_aside"`
}

// OperationCounts counts operations by state.
type OperationCounts struct {
	Queued  int64 `json:"queued"`
	Running int64 `json:"running"`
	// Waiting ones wait to retry, and Batching ones for more work to share their call.
	Waiting  int64 `json:"waiting"`
	Batching int64 `json:"batching"`
	Failed   int64 `json:"failed"`
}

// FailedCounts counts the given-up work that [Counts] doesn't show.
type FailedCounts struct {
	Webhooks   int64 `json:"webhooks"`
	Refreshes  int64 `json:"refreshes"`
	Embeddings int64 `json:"embeddings"`
	// Observations are those withheld from prompts.
	Observations int64 `json:"observations"`
}

// Model is the health of the providers together, and what has been spent this UTC day.
type Model struct {
	State string `json:"state"`
	// HeldBy is the level whose setting makes the state paused or over_budget.
	HeldBy string `json:"held_by,omitempty"`

	CallsToday     int64   `json:"calls_today"`
	TokensToday    int64   `json:"tokens_today"`
	CostToday      float64 `json:"cost_today"`
	CallsInFlight  int64   `json:"calls_in_flight"`
	TokensReserved int64   `json:"tokens_reserved"`
	// The limits. Zero is no limit.
	DailyTokens     int64 `json:"daily_tokens"`
	BankDailyTokens int64 `json:"bank_daily_tokens"`
	MaxInFlight     int64 `json:"max_in_flight"`

	// BanksOverAllowance counts those whose failing work is held.
	BanksOverAllowance int64 `json:"banks_over_allowance"`

	// Health is that of the provider which decides State.
	Health
	Providers []Provider `json:"providers,omitempty"`
}

// Held reports whether the model's state keeps work from running.
func (m Model) Held() bool {
	return m.State != string(policy.OK) && m.State != policy.Failing && m.State != policy.OverAllowance
}

// OthersInTrouble returns the providers whose trouble State does not tell, because
// another does their work, or because they only embed.
func (m Model) OthersInTrouble() []Provider {
	return slices.DeleteFunc(slices.Clone(m.Providers), func(p Provider) bool { return p.State == string(policy.OK) || p.State == m.State })
}

// A Provider is a URL, a model and a key that some worker uses.
type Provider struct {
	Name  string        `json:"name"`
	Kinds []policy.Kind `json:"kinds"`
	State string        `json:"state"`
	Health
}

// Health says how a provider's calls have failed.
type Health struct {
	FailingSince   time.Time `json:"failing_since,omitzero"`
	LastError      string    `json:"last_error,omitempty"`
	LastErrorAt    time.Time `json:"last_error_at,omitzero"`
	NextProbe      time.Time `json:"next_probe,omitzero"`
	ThrottledUntil time.Time `json:"throttled_until,omitzero"`
}

// Budget is the daily limit that Model.TokensToday counts against, or 0.
func (s Status) Budget() int64 {
	if s.Bank != "" {
		return s.Model.BankDailyTokens
	}
	return s.Model.DailyTokens
}

// Scope is what the status describes.
func (s Status) Scope() Scope { return Scope{Tenant: s.Tenant, Bank: s.Bank} }

// HeldKinds returns the kinds of operation that can't run in the model's present state.
func (s Status) HeldKinds() (held []string) {
	for _, kind := range policy.Kinds() {
		if kind.UsesModel() && s.Model.Held() {
			held = append(held, string(kind))
		}
	}
	return held
}

// Usage is a line of the ledger. It has a kind and a result, or else a model.
type Usage struct {
	Day          string  `json:"day"`
	Tenant       string  `json:"tenant,omitempty"`
	Bank         string  `json:"bank_id,omitempty"`
	Kind         string  `json:"kind,omitempty"`
	Result       string  `json:"result,omitempty"`
	Model        string  `json:"model,omitempty"`
	Calls        int64   `json:"calls"`
	InputTokens  int64   `json:"input_tokens"`
	OutputTokens int64   `json:"output_tokens"`
	Cost         float64 `json:"cost"`
	// Only a model's line has these. The first two are parts of the input, and the last of the output.
	CachedInputTokens int64 `json:"cached_input_tokens,omitempty"`
	CacheWriteTokens  int64 `json:"cache_write_tokens,omitempty"`
	ReasoningTokens   int64 `json:"reasoning_tokens,omitempty"`
}

// Activity is the fleet's throughput in one stretch of time.
type Activity struct {
	Start        time.Time `json:"start"`
	Extracted    int64     `json:"events_extracted"`
	Consolidated int64     `json:"facts_consolidated"`
	Calls        int64     `json:"calls"`
	InputTokens  int64     `json:"input_tokens"`
	OutputTokens int64     `json:"output_tokens"`
}

package dashboard

import (
	"context"

	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/policy"
)

// trouble is the work of the fleet or a bank that is not moving.
type trouble struct {
	Stuck  []view.Operation // failed ones first
	Counts map[string]int64 // of all operations, by state
	// Spent has the budgets of tenants and banks that hold work, by the level that sets them.
	Spent     map[string][]view.SpentBudget
	MoreSpent bool
	Failures  []view.FailureGroup
}

func (d *dashboard) trouble(ctx context.Context, f view.Filter) (t trouble, err error) {
	f.Limit = glanceRows
	if t.Counts, err = d.read.CountOperations(ctx, f); err != nil {
		return t, err
	}
	for _, state := range []string{"failed", "waiting", "held"} {
		if t.Counts[state] == 0 {
			continue
		}
		inState := f
		inState.State = state
		operations, err := d.read.ListOperations(ctx, inState)
		if err != nil {
			return t, err
		}
		t.Stuck = append(t.Stuck, operations.Items...)
	}
	t.Stuck = t.Stuck[:min(len(t.Stuck), glanceRows)]
	spent, err := d.read.SpentBudgets(ctx, f)
	if err != nil {
		return t, err
	}
	t.Spent, t.MoreSpent = map[string][]view.SpentBudget{}, len(spent) > glanceRows
	for _, budget := range spent[:min(len(spent), glanceRows)] {
		t.Spent[budget.Level] = append(t.Spent[budget.Level], budget)
	}
	t.Failures, err = d.read.GroupFailures(ctx, f)
	return t, err
}

// A hold is why held operations don't run. The reason is the model's, not their own.
type hold struct {
	Error string
	// Until says when they are tried next.
	Until string
	// Wakes is set if a wake would have the model tried at once.
	Wakes bool
}

// Hold explains the page's held operations.
func (p *page) Hold() hold {
	switch m := p.Model; m.State {
	case "paused":
		return hold{Until: "when resumed"}
	case policy.OverBudget:
		return hold{Until: "at midnight UTC"}
	case string(policy.Throttled):
		return hold{m.LastError, p.Relative(m.ThrottledUntil), true}
	default:
		return hold{m.LastError, "when a probe passes", true}
	}
}

package queue

import (
	"context"
	"maps"
	"slices"

	"github.com/retaind/retaind/persistence/internal/pg"
)

// No code reports its own changes of observations. Triggers note them in Postgres, the notes
// come back in the round trip of the statements that caused them, and every transaction adds
// them to its outcomes before it commits.

// idsPerOutcome bounds the observations that one outcome names, to about 17 KB.
const idsPerOutcome = 1000

// namingChanges are the outcomes that have changed and removed. The changes of a
// transaction with none of them, and those that don't fit, go in observations.changed.
var namingChanges = []string{
	"consolidation.completed", "document.deleted", "bank.deleted", "event.deleted", "fact.deleted", "observation.deleted",
	"fact.corrected", "event.expired", "bank.imported", "rebuild.completed",
}

// changes says, for each bank, whether each observation that was touched is now current.
type changes map[string]map[int64]bool

func (t *Tx) watchObservations() {
	type note struct {
		Bank         string
		Current      bool
		Observations []int64
	}
	t.changes = changes{}
	t.Watch("observations", func() {
		pg.Each(t.Tx, func(n note) {
			if t.changes[n.Bank] == nil {
				t.changes[n.Bank] = map[int64]bool{}
			}
			for _, id := range n.Observations {
				t.changes[n.Bank][id] = n.Current
			}
		}, `SELECT n.* FROM json_to_recordset(take_observation_notes()) n (bank text, current boolean, observations bigint[])`)
	})
}

// reportChanges adds the changes of observations to the transaction's outcomes.
func (t *Tx) reportChanges(ctx context.Context) error {
	if err := t.EndWatch(ctx); err != nil {
		return err
	}
	for _, o := range t.outcomes {
		if slices.Contains(namingChanges, o.typ) {
			t.changes.move(o.bank, o.data)
		}
	}
	for _, bank := range slices.Sorted(maps.Keys(t.changes)) {
		for len(t.changes[bank]) > 0 {
			data := map[string]any{}
			t.changes.move(bank, data)
			t.Emit(bank, "observations.changed", data)
		}
	}
	return nil
}

// move takes as many of a bank's changes as an outcome holds, and puts them in its data.
func (c changes) move(bank string, data map[string]any) {
	changed, removed := []int64{}, []int64{}
	for id, current := range c[bank] {
		if len(changed)+len(removed) == idsPerOutcome {
			break
		}
		if delete(c[bank], id); current {
			changed = append(changed, id)
		} else {
			removed = append(removed, id)
		}
	}
	slices.Sort(changed)
	slices.Sort(removed)
	data["changed"], data["removed"] = changed, removed
}

package consumer_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
)

// named lists the ids that a bank's outcomes of some types have in a field.
func (r *rig) named(bank, field string, kinds ...string) (ids []string) {
	r.t.Helper()
	for _, kind := range kinds {
		for _, data := range r.announced(bank, kind) {
			for _, id := range data[field].([]any) {
				ids = append(ids, strconv.FormatFloat(id.(float64), 'f', -1, 64))
			}
		}
	}
	slices.Sort(ids)
	return ids
}

func TestOutcomesNameExactlyTheObservationsThatChanged(t *testing.T) {
	r := newRig(t)
	w := r.start()
	ids := func(bank, condition string) []string {
		return slices.Sorted(slices.Values(r.column(fmt.Sprintf(`SELECT id::text FROM observations WHERE bank = '%s' AND %s`, bank, condition))))
	}
	r.learn("ana", saying("I live in Porto."), saying("I live in Faro."))
	r.same("the superseded", len(ids("ana", "superseded_by IS NOT NULL")), 1)
	r.same("the changed", r.named("ana", "changed", "consolidation.completed"), ids("ana", "true"))
	r.same("the removed", r.named("ana", "removed", "consolidation.completed"), ids("ana", "superseded_by IS NOT NULL"))
	r.same("the outcomes of their own", len(r.announced("ana", "observations.changed")), 0)

	r.learn("bob", replacing("d", chat("I own a wombat.")))
	replaced := ids("bob", "true")
	r.learn("bob", replacing("d", chat("I like tea.")))
	r.same("what a replace removed", r.named("bob", "removed", "observations.changed"), replaced)

	r.exec(`INSERT INTO observations (id, bank, text, time, stated_at, terms)
		SELECT nextval('ids'), 'big', 'Something.', now(), now(), 'something:1' FROM generate_series(1, 2500)`)
	all := ids("big", "true")
	r.forget(w, "big", "")
	r.same("what the first outcome holds", len(r.named("big", "removed", "bank.deleted")), 1000)
	r.same("the further outcomes", len(r.announced("big", "observations.changed")), 2)
	r.same("what they all hold", r.named("big", "removed", "bank.deleted", "observations.changed"), all)
}

// restartWithPendingWork ends the epoch, as a failover does, while the bank waits for the model.
func (r *rig) restartWithPendingWork(w *running, bank string) {
	r.t.Helper()
	r.check(w.SetPaused(r.t.Context(), true))
	r.retain(bank, "I like rain.")
	r.stored()
	r.checkpointed()
	r.exec(`DELETE FROM epoch`)
	r.awaitOutcome("observations.reset")
	r.check(w.SetPaused(r.t.Context(), false))
	r.settle()
}

func TestOnlyBanksThatMayHaveLostObservationsAreReset(t *testing.T) {
	r := newRig(t)
	w := r.start()
	r.learn("idle", saying("I live in Porto."))
	r.restartWithPendingWork(w, "busy")
	r.same("the resets", []int{len(r.announced("idle", "observations.reset")), len(r.announced("busy", "observations.reset"))}, []int{0, 1})
}

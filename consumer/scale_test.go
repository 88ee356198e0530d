package consumer_test

import (
	"testing"
	"time"

	"github.com/retaind/retaind/internal/browse"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/policy"
)

// admitting is the lock that an admission holds while the fleet is far from its limits.
const admitting = `SELECT pg_advisory_xact_lock_shared(hashtextextended('retaind fleet', 0))`

func TestCallsAreAdmittedWhileAnotherWorkerIsAdmittingItsOwn(t *testing.T) {
	r := newAuditedRig(t)
	r.config.Limits.DailyTokens = 1e9
	r.start()
	r.learn("ana", saying("I like tea."))
	r.lock(admitting + `; SELECT FROM fleet FOR UPDATE`)
	r.flood(20, 5)
	r.remembered(21)
}

func TestAdmissionsTakeTurnsNearALimit(t *testing.T) {
	for name, limits := range map[string]policy.Limits{"a small budget": {DailyTokens: 100_000}, "calls in flight": {MaxInFlight: 5}} {
		t.Run(name, func(t *testing.T) {
			r := newAuditedRig(t)
			r.config.Limits = &limits
			r.start()
			r.learn("ana", saying("I like tea."))
			release := r.lock(admitting)
			r.send("ana", saying("I own a bike."))
			testenv.Eventually(t, "the admission waits", func() bool {
				return r.number(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`) > 0
			})
			r.same("the calls made meanwhile", len(r.calls("", "bike")), 0)
			release()
			r.remembered(2)
		})
	}
}

func TestTheFleetsStatusReadsNoBank(t *testing.T) {
	r := newAuditedRig(t)
	r.config.BatchWait = time.Hour
	w := r.start()
	r.flood(30, 10)
	r.until("every bank waits to batch", func(s view.Status) bool { return s.Operations == view.OperationCounts{Batching: 10} })
	r.stored()
	r.check(w.stop())

	must(r.store.Writer(r.config.Rules).Sweep(t.Context(), policy.Kinds()))(t)
	r.same("the rows of totals after a sweep", r.number(`SELECT count(*) FROM totals`), 1)
	release := r.lock(`LOCK TABLE banks`)
	defer release()
	s := r.status("")
	r.same("the pending events and the waiting banks", []int64{s.Events.Pending, s.Operations.Batching}, []int64{30, 10})

	// The dashboard's overview reloads itself, so it too takes the waiting banks from the totals.
	r.exec(`UPDATE totals SET operations = operations + 5`)
	counts := must(browse.New(r.store).CountOperations(t.Context(), view.Filter{}))(t)
	r.same("the operations by state", counts, map[string]int64{"batching": 15})
	r.exec(`UPDATE totals SET operations = operations - 5`)
}

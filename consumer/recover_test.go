package consumer_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

// snapshot returns a function that takes Postgres back to this moment. After each, the
// test and the given workers have connections that work.
func (r *rig) snapshot(workers ...*running) (fallBack func()) {
	r.t.Helper()
	reconnect := func() {
		r.db.Reset()
		r.store = r.open(r.dbURL)
		if len(workers) > 0 {
			testenv.Eventually(r.t, "the workers have no dead connection", func() bool { return r.freshPool(r.config.Store) })
		}
	}
	back := testenv.Snapshot(r.t, r.dbURL)
	reconnect()
	return func() {
		back()
		reconnect()
	}
}

// freshPool uses up a store's connections that were cut.
func (r *rig) freshPool(store *persistence.Store) bool {
	errs := make(chan error)
	for range 10 {
		go func() {
			errs <- store.ReadJSON(r.t.Context(), `SELECT pg_sleep(0.02)`, nil, func([]byte) error { return nil })
		}()
	}
	var all error
	for range 10 {
		all = errors.Join(all, <-errs)
	}
	return all == nil
}

// recovered waits until the workers have done all that they will about a fall back.
func (r *rig) recovered() []view.Recovery {
	r.t.Helper()
	testenv.Eventually(r.t, "the epoch is recovered", func() bool {
		return r.number(`SELECT count(*) FROM epoch WHERE recovered AND server = this_server()`) == 1
	})
	return r.settle().Recoveries
}

func (r *rig) checkpointed() {
	r.t.Helper()
	testenv.Eventually(r.t, "the checkpoint is at the end of the journal", func() bool {
		return uint64(r.number(`SELECT position FROM checkpoint`)) == r.streamInfo("RETAIND_STORED").State.LastSeq
	})
}

func TestAFailoverLosesNoEventAndBringsNothingBack(t *testing.T) {
	r := newAuditedRig(t)
	r.usePuppet(nil)
	w, other := r.start(), r.start()
	ctx := t.Context()
	for _, bank := range []string{"ana", "gone", "acme.gone"} {
		r.retainTogether(bank, "I like tea.", "I own a quokka.")
	}
	r.check(w.DefineMentalModel(ctx, "ana", "old", "What do I own?"))
	revoked := must(w.AddKey(ctx, persistence.Key{ID: "revoked", Digest: []byte{1}, Bank: "ana", Access: "read"}))(t)
	r.check(r.store.StartSession(ctx, []byte("cookie"), "", time.Hour))
	r.settle()
	fallBack := r.snapshot(w, other)

	large := strings.Repeat(" ", 900<<10) + `{"content": "I like jazz."}` // its entry takes two messages
	r.retain("ana", "I live in Porto.", large, `{"content": ""}`)
	r.send("ana", replacing("d", chat("I own a wombat.")), replacing("d", chat("I own a bike.")))
	r.stored()
	r.forget(w, "gone", "")
	r.retain("gone", "I like rain.")
	must(w.ForgetTenant(ctx, "acme"))(t)
	must(w.DeleteEvent(ctx, "ana", "I own a quokka."))(t)
	r.check(w.DeleteMentalModel(ctx, "ana", "old"))
	r.check(w.DefineMentalModel(ctx, "ana", "new", "What do I like?"))
	r.check(w.RevokeKey(ctx, revoked.ID))
	must(w.AddKey(ctx, persistence.Key{ID: "made", Digest: []byte{2}, Tenant: "acme", Access: "write"}))(t)
	r.check(w.EndSession(ctx, []byte("cookie")))
	r.set(w, "acme", "", func(s *policy.Settings) { s.DailyTokens, s.Instructions = new(int64(5)), new("Be brief.") })
	r.set(w, "acme", "", func(s *policy.Settings) { s.DailyTokens = new(int64(0)) })
	r.check(w.SetPaused(ctx, true))
	r.check(w.SetPaused(ctx, false))
	before := r.settle()
	changes := r.number(`SELECT count(*) FROM receipts`)

	for range 2 { // the second time, what the first recovery did is lost too
		fallBack()
		recoveries := r.recovered()
		r.same("the counts", r.status("").Counts, before.Counts)
		r.hasFacts("ana", "I like tea.", "I live in Porto.", "I like jazz.", "I own a bike.")
		r.hasFacts("gone", "I like rain.")
		r.leavesNoTrace("quokka", "wombat")
		r.same("the mental models", r.column(`SELECT name FROM mental_models WHERE answer IS NOT NULL`), []string{"new"})
		r.same("the keys and sessions", r.column(`SELECT id FROM keys UNION ALL SELECT 'a session' FROM sessions`), []string{"made"})
		r.same("the tenant's settings", must(w.Settings(ctx, "acme", ""))(t).Tenant, policy.Settings{DailyTokens: new(int64(0)), Instructions: new("Be brief.")})
		r.same("the receipts", r.number(`SELECT count(*) FROM receipts`), changes)
		if len(recoveries) != 1 || recoveries[0].Reapplied < 15 || len(recoveries[0].Lost) > 0 {
			t.Errorf("status tells of the recoveries %+v", recoveries)
		}
	}
	r.awaitLog("Postgres has gone back in time")
}

func TestDeletionsAndCorrectionsOfFactsOutlastAFailoverThatMayLoseTheFactsToo(t *testing.T) {
	r := newAuditedRig(t)
	r.usePuppet(nil)
	w := r.start()
	const turn, secret = "I own a quokka. I like tea.", "I own a quokka."
	changes := map[string]func(bank string){
		"fact":        func(bank string) { deleting["fact"](r, w, bank, secret) },
		"observation": func(bank string) { deleting["observation"](r, w, bank, secret) },
		"correction": func(bank string) {
			r.check(w.CorrectFact(t.Context(), bank, r.factID(bank, secret), "I own a ferret."))
			r.check(w.CorrectFact(t.Context(), bank, r.factID(bank, "I own a ferret."), "I own a cat."))
		},
	}
	for name := range changes {
		r.retain("old "+name, turn)
	}
	r.settle()
	fallBack := r.snapshot(w)
	for name := range changes {
		r.retain("new "+name, turn)
	}
	r.settle()
	for name, change := range changes {
		change("old " + name)
		change("new " + name)
	}
	r.settle()
	facts := r.column(`SELECT concat_ws(' ', id, bank, text, time, tags) FROM facts ORDER BY id`)

	fallBack()
	r.recovered()
	r.same("the facts", r.column(`SELECT concat_ws(' ', id, bank, text, time, tags) FROM facts ORDER BY id`), facts)
	for _, age := range []string{"old ", "new "} {
		r.believes(age+"fact", "I like tea.")
		r.believes(age+"observation", "I like tea.")
		r.believes(age+"correction", "I like tea.", "I own a cat.")
	}
	r.same("the banks whose events still show what was said", r.column(`SELECT bank FROM events WHERE original IS NOT NULL ORDER BY 1`),
		[]string{"new correction", "old correction"})
	r.sameSet("the tables that hold it", r.tablesWith("quokka"), []string{"events"})
}

func TestACallInFlightAtAFailoverSavesNothingForAnotherEvent(t *testing.T) {
	r := newAuditedRig(t)
	r.config.KeepStored = new(time.Duration(0))
	r.config.Rules.Policy.Lease = time.Hour // or a heartbeat would end the round first
	model := r.usePuppet(nil)
	w := r.start()
	fallBack := r.snapshot(w)
	second := make(chan struct{})
	r.duringCall(model, memory.Extract, func() { r.retain("ana", "I live in Porto.") }, func() {
		r.stored()
		fallBack()
		// The same steps on the same ids would give this event the first one's chunk and fence.
		model.mu.Lock()
		model.holds[memory.Extract] = second
		model.mu.Unlock()
		r.retain("ana", "I like tea.")
		testenv.Eventually(t, "both calls are in flight", func() bool { return len(model.asked(memory.Extract)) == 2 })
	})
	r.awaitLog(`"message":"round`)
	r.hasFacts("ana")
	close(second)
	r.settle()
	r.hasFacts("ana", "I like tea.")
	r.same("what RETAIND_KEEP_STORED=0 keeps", r.messages("RETAIND_STORED"), uint64(0))
}

func TestWorkThatWasDoneInTheLostTimeIsDoneAgainWithoutWaitingForTheSweep(t *testing.T) {
	r := newAuditedRig(t)
	r.config.Rules.Policy.Lease = time.Hour
	r.usePuppet(nil)
	w := r.start()
	r.check(w.SetPaused(t.Context(), true))
	r.retain("ana", "I live in Porto.")
	r.stored()
	fallBack := r.snapshot(w)
	r.check(w.SetPaused(t.Context(), false))
	r.quiet()
	fallBack()
	r.recovered()
	r.believes("ana", "I live in Porto.")
}

func TestARestartThatLostNothingAppliesNothingAgain(t *testing.T) {
	r := newAuditedRig(t)
	r.usePuppet(nil)
	w := r.start()
	r.forget(w, "ana", "")
	r.retain("ana", "I live in Porto.")
	r.settle()
	r.check(w.stop())
	r.exec(`UPDATE checkpoint SET position = 0; DELETE FROM epoch`)
	fact := r.factID("ana", "I live in Porto.")
	r.start()
	r.same("the recoveries", len(r.recovered()), 0)
	r.same("the fact", r.factID("ana", "I live in Porto."), fact)
}

func TestWhatCannotBeBroughtBackIsReported(t *testing.T) {
	r := newAuditedRig(t)
	r.usePuppet(nil)
	w := r.start()
	r.retain("ana", "I live in Porto.")
	r.settle()
	r.checkpointed()
	file := r.export(w.Worker, "ana")
	fallBack := r.snapshot(w)
	r.retain("ana", "I own a bike.")
	r.settle()
	r.check(must(r.js.Stream(t.Context(), "RETAIND_STORED"))(t).Purge(t.Context())) // as if it had expired
	must(importing(t.Context(), w.Worker, "copy", file))(t)
	r.retain("ana", "I like tea.")
	r.settle()

	fallBack()
	recoveries := r.recovered()
	r.hasFacts("ana", "I live in Porto.", "I like tea.")
	if told := recoveries[0].String(); len(recoveries[0].Lost) != 2 || !strings.Contains(told, "further than NATS keeps") || !strings.Contains(told, `import into the bank "copy"`) {
		t.Errorf("status says: %s", told)
	}
	r.awaitLog("not everything can be brought back")
}

func TestAGapIsReportedForABackupFromBeforeTheJournalButNotForANewDatabase(t *testing.T) {
	r := newRig(t)
	r.usePuppet(nil)
	fallBack := r.snapshot() // like the dump that is taken before an upgrade
	w := r.start()
	r.forget(w, "ana", "")
	r.check(w.stop())
	r.check(must(r.js.Stream(t.Context(), "RETAIND_STORED"))(t).Purge(t.Context()))
	restart := func() []view.Recovery {
		r.config.Store = r.store
		defer func(w *running) { r.check(w.stop()) }(r.start())
		return r.recovered()
	}

	fallBack()
	if told := restart(); len(told) != 1 || !strings.Contains(told[0].String(), "it went back to before 20") {
		t.Errorf("status tells of the recoveries %+v", told)
	}

	fallBack()
	r.exec(`UPDATE installation SET id = gen_random_uuid()`)
	r.check(r.js.DeleteStream(t.Context(), "RETAIND_WORK"))
	r.same("a new database's recoveries", len(restart()), 0)
}

func TestABacklogThatFillsJetStreamIsStoredInTheEndWithNoCopyAndTheLogSaysSo(t *testing.T) {
	r := newRig(t)
	r.js = r.connect("nats://" + testenv.NATSWith(t, &server.Options{JetStream: true, JetStreamMaxStore: 1 << 20, StoreDir: t.TempDir()}))
	r.config.JetStream, r.config.StoredMaxBytes = r.js, 256<<10
	r.config.Rules.Policy.Lease = 500 * time.Millisecond
	r.usePuppet(nil)
	r.prepare()
	var acked int64
	for ; ; acked++ {
		body := fmt.Appendf(nil, `{"content": "I have %d cats.", "ignored": "%s"}`, acked, strings.Repeat("x", 100<<10))
		if _, err := r.js.Publish(t.Context(), "retain.ana", body); err != nil {
			break
		}
	}
	r.start()
	r.awaitLog("can't copy stored events to NATS")
	r.awaitLog("acking stored events with no copy")
	r.same("the events", r.settle().Events, view.EventCounts{Ingested: acked})
}

func TestEntriesThatExpiredPastTheCheckpointAreNoGapIfPostgresHoldsThem(t *testing.T) {
	r := newAuditedRig(t)
	r.usePuppet(nil)
	w := r.start()
	r.retain("ana", "I live in Porto.")
	r.settle()
	r.check(w.stop())
	// The workers died before a checkpoint, and stayed away for longer than the journal keeps.
	r.exec(`UPDATE checkpoint SET position = 0, saved_at = saved_at - interval '1 hour'; DELETE FROM epoch`)
	r.check(must(r.js.Stream(t.Context(), "RETAIND_STORED"))(t).Purge(t.Context()))
	r.start()
	r.same("the recoveries", len(r.recovered()), 0)
}

func TestNothingIsAckedOrConfirmedUntilNATSHasItsCopy(t *testing.T) {
	r := newAuditedRig(t)
	r.usePuppet(nil)
	w := r.start()
	r.retain("bob", "I own a quokka.")
	r.settle()
	fallBack := r.snapshot(w)
	config := r.streamInfo("RETAIND_STORED").Config
	resize := func(most int32) {
		config.MaxMsgSize = most
		must(r.js.UpdateStream(t.Context(), config))(t)
	}
	resize(1)
	r.retain("ana", "I live in Porto.")
	r.awaitLog("can't copy stored events to NATS")
	r.untilObservations(2)
	r.same("the messages that are not acked", r.messages("RETAIN"), uint64(1))
	if _, err := w.DeleteEvent(t.Context(), "bob", r.eventWith("bob", "quokka")); !errors.Is(err, persistence.ErrNotKept) {
		t.Errorf("deleting returned %v", err)
	}
	resize(-1)
	r.same("the events", r.settle().Events, view.EventCounts{Ingested: 1})

	// Nobody repeats the deletion, and it is copied all the same.
	testenv.Eventually(t, "the deletion is copied", func() bool { return r.number(`SELECT count(unsent) FROM receipts`) == 0 })
	fallBack()
	r.recovered()
	r.hasFacts("ana", "I live in Porto.")
	r.leavesNoTrace("quokka")
}

func TestAFleetThatMayNotCreateTheJournalWorksWithoutAndSaysSo(t *testing.T) {
	r := newAuditedRig(t)
	r.prepare()
	r.check(r.js.DeleteStream(t.Context(), "RETAIND_STORED")) // as after an upgrade
	metrics := prometheus.NewRegistry()
	r.config.Streams.Existing, r.config.Metrics = true, metrics
	r.start()
	r.retain("ana", "I live in Porto.")
	r.same("the observations", r.settle().Observations, int64(1))
	r.awaitLog("retaind migrate --streams")
	var keeps []float64
	for _, family := range must(metrics.Gather())(t) {
		if family.GetName() == "retaind_keep_stored_seconds" {
			keeps = append(keeps, family.GetMetric()[0].GetGauge().GetValue())
		}
	}
	r.same("retaind_keep_stored_seconds", keeps, []float64{0})
}

func TestTheJournalIsBoundedAndAWorkerThatSetsNothingLeavesItsLimits(t *testing.T) {
	r := newRig(t)
	limits := func() []any {
		c := r.streamInfo("RETAIND_STORED").Config
		return []any{c.MaxAge, c.MaxBytes, c.Discard}
	}
	r.prepare()
	r.same("the first limits", limits(), []any{15 * time.Minute, int64(1 << 30), jetstream.DiscardOld})
	r.config.KeepStored, r.config.StoredMaxBytes = new(time.Minute), 32<<20
	r.prepare()
	r.config.KeepStored, r.config.StoredMaxBytes = nil, 0
	r.prepare()
	r.same("the limits", limits(), []any{time.Minute, int64(32 << 20), jetstream.DiscardOld})
}

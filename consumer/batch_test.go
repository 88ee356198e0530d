package consumer_test

import (
	"testing"
	"time"

	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/builtin"
	"github.com/retaind/retaind/policy"
)

// withAndWithoutWait runs a test twice: with no batch wait, and with a short one.
func withAndWithoutWait(t *testing.T, name string, test func(*testing.T, *rig)) {
	for _, wait := range []time.Duration{0, 30 * time.Millisecond} {
		t.Run(name+"/wait="+wait.String(), func(t *testing.T) {
			r := newRig(t)
			r.config.BatchWait = wait
			test(t, r)
		})
	}
}

// batching waits until the bank's only operation is of that kind, and that many of its tasks wait to batch.
func (r *rig) batching(bank string, kind policy.Kind, tasks int) {
	r.t.Helper()
	testenv.Eventually(r.t, "the tasks wait to batch", func() bool {
		return r.number(`SELECT count(*) FROM operations WHERE bank = $1`, bank) == 1 &&
			r.number(`SELECT count(*) FROM operations WHERE bank = $1 AND kind = $2 AND batched = $3 AND batch_until > now()`, bank, kind, tasks) == 1
	})
}

// endWait stands in for the passing of the batch wait.
func (r *rig) endWait() {
	r.exec(`UPDATE operations SET batch_until = now() WHERE batch_until IS NOT NULL`)
}

func (r *rig) callCounts() []int {
	return []int{len(r.calls(memory.Extract, "")), len(r.calls(memory.Consolidate, "")), len(r.calls(memory.Refresh, ""))}
}

func TestEachStageWaitsWithNoMessageAndOutlastsItsWorker(t *testing.T) {
	r := newAuditedRig(t)
	r.config.BatchWait = time.Hour
	w := r.start()
	r.check(w.DefineMentalModel(t.Context(), "ana", "things", "What is mine?"))
	r.quiet()
	r.retain("ana", numbered("Locker", 5)...)
	r.batching("ana", policy.Extract, 5)
	r.same("the requests, and the status", []any{r.messages("RETAIND_WORK"), r.status("ana").Operations}, []any{uint64(0), view.OperationCounts{Batching: 1}})
	r.check(w.stop())

	r.start()
	r.endWait()
	r.batching("ana", policy.Consolidate, 5)
	r.endWait()
	r.batching("ana", policy.Refresh, 1)
	r.same("the calls before the refresh", r.callCounts(), []int{1, 1, 0})
	r.endWait()
	r.quiet()
	r.same("the calls", r.callCounts(), []int{1, 1, 1})
}

func TestAFullCallDoesNotWait(t *testing.T) {
	r := newAuditedRig(t)
	r.config.BatchWait, r.config.Batch, r.config.Slots = time.Hour, 4, 1
	r.start()
	r.retain("ana", numbered("Locker", 6)...)
	r.until("one call's worth is consolidated", func(s view.Status) bool { return s.Observations == 4 })
	r.batching("ana", policy.Extract, 2)
	r.same("the calls", r.callCounts(), []int{1, 1, 0})
}

func TestAFlushEndsTheWaitThroughAllStagesAndThenWaitingResumes(t *testing.T) {
	for name, flush := range map[string]func(*rig, *running){
		"a call":    func(r *rig, w *running) { r.check(w.Flush(r.t.Context(), "ana")) },
		"a message": func(r *rig, _ *running) { r.retain("ana", `{"flush": true}`) },
		"a field":   func(r *rig, _ *running) { r.retain("ana", `{"content": "Locker 0 is mine.", "flush": true}`) },
		"a wake":    func(r *rig, w *running) { must(w.Wake(r.t.Context(), "ana"))(r.t) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newAuditedRig(t)
			r.config.BatchWait = time.Hour
			w := r.start()
			r.check(w.DefineMentalModel(t.Context(), "ana", "things", "What is mine?"))
			r.retain("ana", numbered("Locker", 2)...)
			r.retain("ben", "I live in Oslo.")
			r.batching("ana", policy.Extract, 2)

			flush(r, w)
			r.until("only Ben's event waits", func(s view.Status) bool {
				return s.Operations == view.OperationCounts{Batching: 1} && s.Observations == 2
			})
			r.same("the calls and rejections", []any{r.callCounts(), r.status("").Events.Rejected}, []any{[]int{1, 1, 1}, int64(0)})
			r.retain("ana", "I play the cello.")
			r.batching("ana", policy.Extract, 1)
		})
	}
}

func TestAFlushCoversWhatIsPublishedAndNotYetStored(t *testing.T) {
	r := newAuditedRig(t)
	r.config.BatchWait = time.Hour
	w := r.start()
	r.check(w.stop())
	r.retain("ana", "I live in Porto.")
	r.check(w.Flush(t.Context(), "ana"))
	r.start()
	r.remembered(1)
}

func TestARetryKeepsItsScheduleWhileANewEventWaitsToBatch(t *testing.T) {
	r := newAuditedRig(t)
	r.config.BatchWait, r.config.Rules.Policy = time.Hour, plain()
	r.sim.Set(poison(memory.Extract, sim.Junk))
	w := r.start()
	r.retain("ana", bad)
	r.batching("ana", policy.Extract, 1)
	r.endWait()
	r.same("the delay", r.await(1, "extract", "-NAK")[0].delay.Round(10*time.Second), time.Minute)
	r.retain("ana", "I play the cello.")
	r.batching("ana", policy.Extract, 1)
	r.same("the status", r.status("ana").Operations, view.OperationCounts{Waiting: 1})
	r.check(w.Flush(t.Context(), "ana"))
	r.until("the new event is remembered", func(s view.Status) bool { return s.Observations == 1 })
	r.same("the calls for the failing event", len(r.calls("", "Atlantis")), 1)
}

func TestTheBuiltinModelNeverWaits(t *testing.T) {
	r := newRig(t)
	r.config.BatchWait, r.config.Model = time.Hour, builtin.Model{}
	r.start()
	r.retain("ana", "I live in Porto.")
	r.remembered(1)
}

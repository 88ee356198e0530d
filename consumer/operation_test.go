package consumer_test

import (
	"fmt"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/policy"
)

var consolidationDown = sim.Config{Fault: sim.Unavailable, Purposes: []memory.Purpose{memory.Consolidate}}

// plain is the real schedule with no breaker, so that whatever parks stays parked.
func plain() policy.Policy {
	p := policy.Default()
	p.BreakerFailures, p.AutoReplays, p.ProbeInterval = 0, 0, 100*time.Millisecond
	return p
}

// parked starts a worker, and leaves Ana's consolidation waiting for its first retry.
func parked(r *rig) *running {
	r.config.Rules.Policy = plain()
	r.sim.Set(consolidationDown)
	w := r.start()
	r.retain("ana", "I live in Porto.")
	r.await(1, "consolidate", "-NAK")
	return w
}

// proxyDatabase puts a proxy between the workers and Postgres.
func (r *rig) proxyDatabase() *testenv.TCPProxy {
	address := must(url.Parse(r.dbURL))(r.t)
	proxy := testenv.Proxy(r.t, address.Host)
	address.Host = proxy.Addr()
	r.config.Store = r.open(address.String())
	return proxy
}

func TestConsolidationNeverGivesUp(t *testing.T) {
	r := newRig(t)
	w := parked(r)
	// A wake keeps the retries, so it stands in for each wait.
	for n := 2; n <= 7; n++ {
		if n == 7 {
			r.exec(`UPDATE operations SET retries = 100`)
		}
		must(w.Wake(t.Context(), "ana"))(t)
		r.await(n, "consolidate", "-NAK")
	}
	var delays []float64
	for _, nak := range r.await(7, "consolidate", "-NAK") {
		delays = append(delays, nak.delay.Seconds())
	}
	if want := []float64{60, 120, 240, 480, 960, 1800, 1800}; !slices.Equal(delays, want) {
		t.Errorf("got %v, want %v", delays, want)
	}

	r.sim.Set(sim.Config{})
	must(w.Wake(t.Context(), "ana"))(t)
	if s := r.settle(); s.Observations != 1 || s.Facts.SetAside != 0 {
		t.Errorf("after the outage: %+v", s.Counts)
	}
}

func TestNATSRedeliversOnTheSchedule(t *testing.T) {
	r := newRig(t)
	p := plain()
	p.BackoffBase, p.BackoffCap = 20*time.Millisecond, 600*time.Millisecond
	r.config.Rules.Policy = p
	r.sim.Set(consolidationDown)
	r.start()
	r.retain("ana", "I live in Porto.")
	naks := r.await(7, "consolidate", "-NAK")
	calls := r.calls(memory.Consolidate, "")
	for i, ms := range []int{20, 40, 80, 160, 320, 600, 600} {
		want := time.Duration(ms) * time.Millisecond
		if nak := naks[i]; nak.delay != want || nak.sequence != naks[0].sequence || nak.delivery != i+1 {
			t.Errorf("nak %d: got %+v, want delivery %d of one message, delayed by %s", i, nak, i+1, want)
		}
		if i < 6 && calls[i+1].Start.Sub(calls[i].Start) < want {
			t.Errorf("retry %d came before its delay of %s", i+1, want)
		}
	}
}

func TestDuplicateRequestIsAckedAndKeepsBackoff(t *testing.T) {
	r := newRig(t)
	parked(r)
	const row = `SELECT hashtext(o::text) FROM operations o WHERE bank = 'ana'`
	before := r.number(row)
	for range 20 {
		if a := r.answerTo(r.request(policy.Consolidate, "ana")); a.verb != "+ACK" {
			t.Fatalf("a duplicate got %s", a.verb)
		}
	}
	r.retain("ana", "I play the cello.")
	r.until("the new fact waits too", func(s view.Status) bool { return s.Facts.Unconsolidated == 2 })
	if r.number(row) != before || len(r.calls(memory.Consolidate, "")) != 1 {
		t.Error("a duplicate or a new fact disturbed the backoff")
	}
}

func TestRequestWithNoPeerIsRetried(t *testing.T) {
	r := newRig(t)
	parked(r)
	r.exec(`DELETE FROM operations; UPDATE tasks SET not_before = now(), strikes = 0`)
	if a := r.answerTo(r.request(policy.Consolidate, "ana")); a.verb != "-NAK" || a.delay != time.Minute {
		t.Errorf("got %+v, want a retry in a minute", a)
	}
}

func TestPeerInAnotherBankSuppressesNothing(t *testing.T) {
	r := newRig(t)
	parked(r)
	r.retain("ben", "I live in Oslo.")
	if naks := r.await(2, "consolidate", "-NAK"); naks[1].delay != time.Minute || len(r.calls(memory.Consolidate, "Oslo")) != 1 {
		t.Errorf("Ben's consolidation got %+v", naks[1])
	}
}

func TestRequestForNothingCallsNoModel(t *testing.T) {
	r := newRig(t)
	r.start()
	if a := r.answerTo(r.request(policy.Consolidate, "nobody")); a.verb != "+ACK" || r.sim.Stats().Calls != 0 {
		t.Errorf("got %s, and %d calls", a.verb, r.sim.Stats().Calls)
	}
	if a := r.answerTo(must(r.js.Publish(t.Context(), "retaind.work.consolidate.%00", nil))(t).Sequence); a.verb != "+TERM" {
		t.Errorf("a request that names no bank got %s", a.verb)
	}
}

func TestDatabaseErrorInTheGuardLeadsToARetry(t *testing.T) {
	r := newRig(t)
	parked(r)
	r.exec(`ALTER TABLE operations RENAME TO hidden`)
	if a := r.answerTo(r.request(policy.Consolidate, "ana")); a.verb != "-NAK" || a.delay != 5*time.Second {
		t.Errorf("got %+v, want a retry in 5s", a)
	}
	if n := len(r.calls(memory.Consolidate, "")); n != 1 {
		t.Errorf("%d calls, want only the first", n)
	}
}

func TestIntegrityViolationFailsAtOnce(t *testing.T) {
	for table, kind := range map[string]policy.Kind{"facts": policy.Extract, "observations": policy.Consolidate} {
		t.Run(table, func(t *testing.T) {
			r := newRig(t)
			r.exec(`ALTER TABLE ` + table + ` ADD CONSTRAINT no_porto CHECK (text NOT LIKE '%Porto%')`)
			w := r.start()
			r.retain("ana", "I live in Porto.")
			r.retain("ben", "I live in Oslo.")
			r.await(1, string(kind), "+TERM")
			if a := r.answerTo(r.request(kind, "ana")); a.verb != "+ACK" {
				t.Errorf("a request for a failed operation got %s", a.verb)
			}
			r.until("Ben is unharmed", func(s view.Status) bool {
				return s.Observations == 1 && s.Operations == view.OperationCounts{Failed: 1}
			})
			if n := len(r.calls(memory.Purpose(kind), "Porto")); n != 1 || r.number(`SELECT count(*) FROM operations WHERE cause = 'integrity' AND last_error LIKE '%no_porto'`) != 1 {
				t.Errorf("%d calls, want 1 and the constraint named", n)
			}

			r.exec(`ALTER TABLE ` + table + ` DROP CONSTRAINT no_porto`)
			must(w.Wake(t.Context(), "ana"))(t)
			if s := r.settle(); s.Observations != 2 {
				t.Errorf("after a wake: %+v", s.Counts)
			}
		})
	}
}

func TestParkedBanksDoNotBlockAFreshOne(t *testing.T) {
	const banks = 2000
	r := newRig(t)
	p := plain()
	p.BackoffBase = p.BackoffCap
	r.config.Rules.Policy, r.config.Slots = p, 64
	r.sim.Set(sim.Config{Poisons: []sim.Poison{{Marker: "Atlantis", Fault: sim.Unavailable}}})
	r.start()
	for i := range banks {
		must(r.js.PublishAsync(fmt.Sprint("retain.bank", i), []byte("I live in Atlantis.")))(t)
	}
	r.await(banks, "extract", "-NAK")
	r.retain("fresh", "I live in Porto.")
	if s := r.until("the fresh bank is served", func(s view.Status) bool { return s.Observations == 1 }); s.Operations.Waiting != banks {
		t.Errorf("%d banks are parked, want %d", s.Operations.Waiting, banks)
	}
}

func TestFailingBanksCannotTakeEverySlot(t *testing.T) {
	r := newRig(t)
	p := plain()
	p.BackoffBase, p.BackoffCap = time.Millisecond, time.Millisecond
	r.config.Rules.Policy, r.config.Slots = p, 2
	r.sim.Set(sim.Config{Latency: 10 * time.Millisecond, Poisons: []sim.Poison{{Marker: "Atlantis", Purpose: memory.Consolidate, Fault: sim.Unavailable}}})
	r.start()
	for i := range 20 {
		r.retain(fmt.Sprint("failing", i), "I live in Atlantis.")
	}
	r.await(20, "consolidate", "-NAK")
	for i := range 10 {
		r.retain(fmt.Sprint("fresh", i), "I live in Porto.")
	}
	r.until("the fresh banks are served", func(s view.Status) bool { return s.Observations == 10 })
}

func TestQuietBankWaitsOneRoundBehindANoisyOne(t *testing.T) {
	r := newRig(t)
	r.config.Slots, r.config.Batch = 1, 2
	w := r.start()
	r.check(w.SetPaused(t.Context(), true))
	r.retainTogether("noisy", numbered("Locker", 60)...)
	r.retain("quiet", "I live in Porto.")
	r.stored()
	r.check(w.SetPaused(t.Context(), false))
	r.settle()
	if at := slices.IndexFunc(r.calls(memory.Extract, ""), func(c sim.Call) bool { return c.Mentions("Porto") }); at < 0 || at > 1 {
		t.Errorf("the quiet bank's was call %d", at)
	}
}

func numbered(word string, n int) []string {
	contents := make([]string, n)
	for i := range contents {
		contents[i] = fmt.Sprintf("%s %d is mine.", word, i)
	}
	return contents
}

func TestSweepRestoresALostRequest(t *testing.T) {
	r := newRig(t)
	r.config.Rules.Policy.Lease = 600 * time.Millisecond
	w := r.start()
	r.check(w.SetPaused(t.Context(), true))
	r.retain("ana", "I live in Porto.")
	r.stored()
	r.check(w.stop())
	r.check(must(r.js.Stream(t.Context(), "RETAIND_WORK"))(t).Purge(t.Context()))

	r.check(r.start().SetPaused(t.Context(), false))
	if s := r.settle(); s.Observations != 1 {
		t.Errorf("got %+v", s.Counts)
	}
}

func TestSameSequenceInANewStreamIsAnotherMessage(t *testing.T) {
	r := newRig(t)
	r.check(parked(r).stop())
	owner := r.await(1, "consolidate", "-NAK")[0].sequence
	r.check(r.js.DeleteStream(t.Context(), "RETAIND_WORK"))
	r.prepare()
	for range owner {
		r.request(policy.Consolidate, "ana")
	}
	r.start()
	// Taken for the owner, it would be parked in its place.
	r.await(int(owner), "consolidate", "+ACK")
	if naks := r.await(1, "consolidate", "-NAK"); len(naks) != 1 {
		t.Errorf("got %+v", naks)
	}
}

func TestHeartbeatKeepsASlowRoundToItself(t *testing.T) {
	r := newRig(t)
	r.config.Rules.Policy.Lease = 3 * time.Second
	r.sim.Set(sim.Config{Fault: sim.Hang})
	r.start()
	r.start()
	r.retain("ana", "I live in Porto.")
	r.await(8, "extract", "+WPI") // longer than the lease
	if n := len(r.calls("", "Porto")); n != 1 || r.number(`SELECT count(*) FROM operations WHERE lease_until > now() AND retries = 0`) != 1 {
		t.Errorf("%d calls, want the first still running", n)
	}
}

func TestPaidAnswerOutlastsAnOutageOfPostgres(t *testing.T) {
	r := newRig(t)
	proxy := r.proxyDatabase()
	model := r.holdModel()
	r.start()
	r.retain("ana", "I live in Porto.")
	<-model.entered
	proxy.Cut()
	close(model.release)
	r.retain("ben", "I live in Oslo.")
	r.await(1, "intake", "-NAK")
	r.awaitLog("can't save a round")
	proxy.Restore()
	if s := r.settle(); s.Observations != 2 || len(r.calls(memory.Extract, "Porto")) != 1 {
		t.Errorf("got %+v after %d calls", s.Counts, len(r.calls(memory.Extract, "Porto")))
	}
}

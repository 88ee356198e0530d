package consumer_test

import (
	"testing"
	"time"

	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
)

func (r *rig) keepFor(level, owner string, keep time.Duration) {
	r.t.Helper()
	r.exec(`INSERT INTO settings (owner, level, keep_for) VALUES ($1, $2, $3) ON CONFLICT (owner, level) DO UPDATE SET keep_for = $3`, owner, level, keep)
}

func (r *rig) expired() {
	r.t.Helper()
	testenv.Eventually(r.t, "nothing is due to expire", func() bool { return r.number(`SELECT count(*) FROM expiries WHERE due_at <= now()`) == 0 })
	r.settle()
}

func saidAgo(ago time.Duration, content string) fields {
	return fields{"content": content, "timestamp": time.Now().Add(-ago).Format(time.RFC3339Nano)}
}

func TestTheNearestKeepForExpiresEventsByTheirTimestamps(t *testing.T) {
	r := newAuditedRig(t)
	r.start()
	const day, month = "I like tea.", "I own a bike."
	events := []fields{saidAgo(24*time.Hour, day), saidAgo(720*time.Hour, month)}
	want := map[string][]string{"acme": nil, "acme.ana": {day}, "acme.bob": {day, month}, "acme2.ana": nil}
	for bank := range want {
		r.send(bank, events...)
	}
	r.settle()
	r.keepFor("bank", "acme.bob", 0)
	r.keepFor("tenant", "acme", 48*time.Hour)
	r.keepFor("fleet", "", time.Hour)
	r.expired()
	for bank, kept := range want {
		r.believes(bank, kept...)
		r.learn(bank, events...)
		r.hasFacts(bank, kept...)
	}
	r.exec(`DELETE FROM settings WHERE level = 'bank'`)
	r.expired()
	r.hasFacts("acme.bob", day)
}

func TestExpiryLeavesNoTextAndCostsNoCallForWhatRestsOnlyOnExpiredEvents(t *testing.T) {
	r := newAuditedRig(t)
	p := r.usePuppet(nil)
	w := r.start()
	// These take several steps, and each observation has facts in all of them.
	var items []fields
	for i := range 450 {
		items = append(items, saidAgo(48*time.Hour+time.Duration(i)*time.Second, series("I own quokka %d.", 7)[i%7]))
	}
	r.learn("ana", fields{"items": items, "context": "quokka"}, fields{"id": "again", "items": items[:1], "context": "quokka"})
	r.check(w.DefineMentalModel(t.Context(), "ana", "mine", "What do I own?"))
	r.settle()
	calls := func() int {
		return len(p.asked(memory.Extract)) + len(p.asked(memory.Consolidate)) + len(p.asked(memory.Refresh))
	}
	before := calls()
	r.keepFor("bank", "ana", 24*time.Hour)
	r.expired()
	r.leavesNoTrace("quokka")
	r.same("the calls", calls(), before)
	r.same("the steps", len(r.announced("ana", "event.expired")), 3)
	r.same("the records", r.number(`SELECT (SELECT count(*) FROM deletions) + (SELECT count(*) FROM expiries)`), 0)
}

func TestWhatArrivesUnderAKeepForExpiresInItsTimeAndIsNotResent(t *testing.T) {
	r := newAuditedRig(t)
	r.usePuppet(borrowing)
	r.start()
	r.keepFor("tenant", "acme", 3*time.Second)
	r.learn("acme.ana", chat("I like a quokka."), saidAgo(-time.Hour, "Me too."), fields{"content": "quokka", "timestamp": "soon"})
	testenv.Eventually(t, "it has expired", func() bool { return len(r.tablesWith("quokka")) == 0 })
	r.learn("acme.ana", chat("I like a quokka."))
	r.hasFacts("acme.ana", "I agree.")
}

func TestTheSearchForUnscheduledEventsReadsOnlyBanksWithAKeepFor(t *testing.T) {
	r := newRig(t)
	r.exec(`INSERT INTO banks (bank) VALUES ('acme.ana'), ('acme.bob'), ('cem'), ('globex.dan')`)
	r.keepFor("tenant", "acme", time.Hour)
	r.keepFor("bank", "cem", time.Hour)
	// Now every bank that is read gets a row of expiries.
	r.exec(`CREATE OR REPLACE FUNCTION next_expiry(of_bank text) RETURNS timestamptz LANGUAGE sql AS 'SELECT now()'`)
	r.check(r.store.Writer(r.config.Rules).Expire(t.Context(), persistence.Retention{}))
	r.same("the banks read", r.number(`SELECT count(*) FROM expiries`), 3)
	r.same("those with no keep_for", r.number(`SELECT count(*) FROM expiries WHERE keep_for(bank) IS NULL`), 0)
}

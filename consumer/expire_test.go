package consumer_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/persistence"
)

func TestRecordsOfThePastExpireAndMemoryStays(t *testing.T) {
	r := newRig(t)
	r.config.Retention = persistence.Retention{Rejections: time.Hour, Outcomes: 2 * time.Hour, Ledger: 72 * time.Hour}
	r.webhookEndpoint(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusGone) })
	w := r.start()
	for _, bank := range []string{"old", "young"} {
		r.retain(bank, "I live in Porto.", "{")
	}
	r.failedWebhooks(6)
	r.check(w.stop())
	r.exec(`UPDATE rejections SET created_at = now() - CASE bank WHEN 'old' THEN interval '90m' ELSE '30m' END`)
	r.exec(`UPDATE tasks SET gave_up_at = now() - CASE bank WHEN 'old' THEN interval '150m' ELSE '90m' END`)
	r.exec(`UPDATE usage SET day = day - CASE bank WHEN 'young' THEN 2 ELSE 5 END`)
	r.exec(`INSERT INTO activity VALUES (now() - interval '4 days', 1, 1, 1, 1, 1), (now() - interval '2 days', 1, 1, 1, 1, 1)`)

	r.config.Rules.Policy.Lease = time.Second // the first sweep comes after a third of it
	r.start()
	testenv.Eventually(t, "the old ledger is gone", func() bool { return r.number(`SELECT count(*) FROM usage WHERE bank = 'old'`) == 0 })
	for bank, kept := range map[string]int64{"old": 0, "young": 1} {
		if s := r.status(bank); s.Events.Rejected != kept || s.Failed.Webhooks != 3*kept || s.Events.Ingested != 1 || s.Observations != 1 {
			t.Errorf("%s has %+v and %+v", bank, s.Counts, s.Failed)
		}
	}
	if n := r.number(`SELECT count(DISTINCT bank) FROM usage`); n != 2 {
		t.Errorf("the ledger has %d banks, want the young one and the fleet's totals", n)
	}
	if n := r.number(`SELECT count(*) FROM activity WHERE minute < now() - interval '1 day'`); n != 1 {
		t.Errorf("%d minutes of past activity are left, want 1", n)
	}
	if age := r.streamInfo("RETAIND_OUTCOMES").Config.MaxAge; age != 2*time.Hour {
		t.Errorf("outcomes are kept for %s", age)
	}
}

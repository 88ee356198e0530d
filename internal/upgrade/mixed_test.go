package upgrade

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/internal/view"
)

// laterRelease migrates as one that comes after today's might.
const laterRelease = `INSERT INTO retaind_migrations (version_id, is_applied) SELECT max(version_id) + 1, true FROM retaind_migrations;
	ALTER TABLE events ADD COLUMN mood text NOT NULL DEFAULT '';
	ALTER TABLE tasks ADD COLUMN priority integer NOT NULL DEFAULT 0;
	ALTER TABLE operations ADD COLUMN priority integer NOT NULL DEFAULT 0;
	CREATE TABLE dreams (id bigint PRIMARY KEY);`

func TestWorkerLeavesUnknownKindOfWorkAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	must(r.store.Migrate(t.Context()))(t)
	// It is long overdue, and beside one that the sweep does know, in a bank that is at work.
	r.exec(`INSERT INTO tasks (id, kind, bank) VALUES (nextval('ids'), 'dream', 'ana');
		INSERT INTO operations (bank, kind, owner, fence, lease_until, sweep_at)
		SELECT 'ana', kind, 'a message', nextval('ids'), now() - interval '1 hour', now() - interval '1 hour' FROM unnest('{dream,refresh}'::text[]) kind`)
	const dream = `SELECT o::text FROM operations o WHERE kind = 'dream' UNION ALL SELECT t::text FROM tasks t WHERE kind = 'dream'`
	before := r.texts(dream)

	must(r.start())(t)
	r.publish("retaind.work.dream.ana", "")
	r.publish("retain.ana", "I keep bees.")
	r.until("the known work to be done", func(s view.Status) bool {
		return s.Observations == 1 && s.Operations == view.OperationCounts{Queued: 1}
	})
	testenv.Eventually(t, "only its request to be left", func() bool {
		return slices.EqualFunc(r.messages("RETAIND_WORK"), []string{"retaind.work.dream.ana"}, func(m message, subject string) bool { return m.Subject == subject })
	})
	if diff := cmp.Diff(before, r.texts(dream)); diff != "" {
		t.Errorf("its rows changed (-before +after):\n%s", diff)
	}
}

func TestWorkerRefusesSchemaThatItCannotUse(t *testing.T) {
	t.Parallel()
	const tooNew = laterRelease + `UPDATE installation SET oldest_worker = (SELECT max(version_id) FROM retaind_migrations)`
	for _, c := range []struct {
		name, change string
		migrate      bool
		advice       string
	}{
		{"missing", `DROP SCHEMA public CASCADE; CREATE SCHEMA public`, false, "run `retaind migrate`"},
		{"too old", `DELETE FROM retaind_migrations WHERE version_id = (SELECT max(version_id) FROM retaind_migrations)`, false, "run `retaind migrate`"},
		{"too new", tooNew, true, "upgrade retaind"},
		{"too new, with no migrating", tooNew, false, "upgrade retaind"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			must(r.store.Migrate(t.Context()))(t)
			r.exec(c.change)
			r.config.Migrate = c.migrate
			if _, err := r.start(); err == nil || !strings.Contains(err.Error(), c.advice) {
				t.Errorf("the worker's start gave %v, and should advise: %s", err, c.advice)
			}
		})
	}
}

func TestWorkerRunsOnNewerCompatibleSchema(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	must(r.store.Migrate(t.Context()))(t)
	r.exec(laterRelease)
	must(r.start())(t)
	r.publish("retain.ana", "I keep bees.")
	r.until("the event to become an observation", func(s view.Status) bool { return s.Observations == 1 && nothingPending(s) })
}

package upgrade

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/nats-io/nats.go"

	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
)

func TestFrozenReleasesOpenAndFinishTheirWork(t *testing.T) {
	t.Parallel()
	if *freezeAs != "" && !t.Run("freeze", func(t *testing.T) { newRig(t).freeze(filepath.Join("testdata", *freezeAs)) }) {
		return
	}
	releases := must(os.ReadDir("testdata"))(t)
	if len(releases) == 0 {
		t.Fatal("no release is frozen")
	}
	for _, release := range releases {
		t.Run(release.Name(), func(t *testing.T) {
			t.Parallel()
			r, dir := newRig(t), filepath.Join("testdata", release.Name())
			r.upgrade(dir)
			if release.Name() != "v0.1" { // which had no tenants, and no export
				r.checkTenant()
				newRig(t).checkExport(dir)
			}
		})
	}
}

// aDayPasses moves every deadline so that the freeze was a day ago, whatever the clock says.
const aDayPasses = `DO $$
	DECLARE
		shift interval := now() - interval '1 day' - (SELECT max(updated_at) FROM operations);
		c record;
	BEGIN
		FOR c IN SELECT * FROM information_schema.columns WHERE table_schema = 'public'
			AND table_name IN ('tasks', 'operations', 'calls', 'fleet', 'providers', 'waste') AND udt_name = 'timestamptz'
		LOOP
			EXECUTE format('UPDATE %I SET %2$I = %2$I + $1', c.table_name, c.column_name) USING shift;
		END LOOP;
	END $$`

func (r *rig) upgrade(dir string) {
	t, ctx := r.t, r.t.Context()
	read := func(name string) []byte { return must(os.ReadFile(filepath.Join(dir, name)))(t) }
	var before, opened map[string]shown
	var streams []stream
	r.check(json.Unmarshal(read("shown.json"), &before))
	r.check(json.Unmarshal(read("streams.json"), &streams))
	r.exec(string(read("database.sql")))
	outcomes := r.texts(`SELECT body->>'id' FROM outbox`)
	webhooks := r.texts(`SELECT payload->>'id' FROM tasks WHERE kind = 'webhook'`)
	for _, s := range streams {
		live := must(r.js.CreateStream(ctx, s.Config))(t)
		for _, c := range s.Consumers {
			must(live.CreateConsumer(ctx, c))(t)
		}
		for _, m := range s.Messages {
			must(r.js.PublishMsg(ctx, &nats.Msg{Subject: m.Subject, Header: m.Header, Data: []byte(m.Body)}))(t)
		}
	}

	must(r.store.Migrate(ctx))(t)
	r.check(json.Unmarshal(must(json.MarshalIndent(r.show(), "", " "))(t), &opened))
	if diff := cmp.Diff(before, opened, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("the upgrade changed what the banks show (-before +after):\n%s", diff)
	}

	r.exec(aDayPasses)
	delivered := r.listen(http.StatusOK)
	w := must(r.start())(t)
	r.until("the pending work to be done, with no operator", func(s view.Status) bool {
		return s.Operations == view.OperationCounts{Failed: 1} && s.Events.Pending == 0 && s.Model.CallsInFlight == 0
	})
	if s := must(r.read().Status(ctx, ""))(t); s.Events.GaveUp != 1 || s.Facts.SetAside != 1 || s.Failed.Webhooks == 0 || s.Failed.Refreshes != 1 {
		t.Errorf("what was given up did not stay so: %+v, %+v", s.Counts, s.Failed)
	}
	must(w.Wake(ctx, ""))(t)
	must(w.Replay(ctx, persistence.Replay{}))(t)
	r.until("the rest to be done, after a wake and a replay", nothingPending)

	r.checkKept(before)
	r.checkIdentities()
	for _, id := range webhooks {
		if _, ok := delivered.Load(id); !ok {
			t.Errorf("the webhook for outcome %s was never delivered", id)
		}
	}
	testenv.Eventually(t, "the requests to be used up, and the outbox published", func() bool {
		for _, m := range r.messages("RETAIND_OUTCOMES") {
			var o memory.Outcome
			if err := json.Unmarshal([]byte(m.Body), &o); err != nil || o.ID == "" || !slices.Contains(subjectsOf(o), m.Subject) {
				t.Fatalf("can't read the outcome %+v: %v", m, err)
			}
			outcomes = slices.DeleteFunc(outcomes, func(id string) bool { return id == o.ID })
		}
		return len(outcomes) == 0 && len(r.messages("RETAIND_WORK")) == 0
	})
}

// checkKept finds what has gone missing since the freeze, or is not finished.
func (r *rig) checkKept(before map[string]shown) {
	after := r.show()
	for bank, was := range before {
		now := after[bank]
		for _, e := range was.Events {
			if !slices.ContainsFunc(now.Events, func(n view.Event) bool { return n.ID == e.ID && n.Content == e.Content }) {
				r.t.Errorf("%s lost the event %s", bank, e.ID)
			}
		}
		if bank == rebuiltBank {
			continue
		}
		for _, f := range was.Facts {
			if !slices.ContainsFunc(now.Facts, func(n view.Fact) bool { return n.ID == f.ID && n.Text == f.Text }) {
				r.t.Errorf("%s lost the fact %q", bank, f.Text)
			}
		}
		for _, o := range was.Observations {
			if !slices.ContainsFunc(now.Observations, func(n view.Observation) bool { return n.ID == o.ID && n.State == o.State }) {
				r.t.Errorf("%s lost the observation %q", bank, o.Text)
			}
		}
	}
	for bank, now := range after {
		if len(now.Failures) > 0 ||
			slices.ContainsFunc(now.Facts, func(f view.Fact) bool { return len(f.Observations) == 0 }) ||
			slices.ContainsFunc(now.MentalModels, func(m view.MentalModel) bool { return m.State != "fresh" }) {
			r.t.Errorf("%s has unfinished work: %+v", bank, now)
		}
	}
	// The old search terms must match today's queries, and each of these was said once.
	for bank, words := range map[string][]string{
		"ana": {"Lisbon", "blue", "forbidden", "bitter"}, "team/李": {"北京", "desk", "erhu"},
		"parked": {"donkey", "pastry"}, "failed": {"clock"}, "leased": {"book"}, "new": {"bees"},
	} {
		for _, word := range words {
			found := must(r.store.Recall(r.t.Context(), bank, memory.Query{Text: word}, nil))(r.t)
			facts := slices.DeleteFunc(slices.Clone(after[bank].Facts), func(f view.Fact) bool { return !strings.Contains(f.Text, word) })
			if len(found) == 0 || !strings.Contains(found[0].Text, word) || len(facts) != 1 {
				r.t.Errorf("%s has %d facts with %q, and recalls %+v", bank, len(facts), word, found)
			}
		}
	}
}

// checkIdentities holds today's hashes to the stored ones.
func (r *rig) checkIdentities() {
	ctx := r.t.Context()
	if e := must(r.read().GetEvent(ctx, "ana", "triplet"))(r.t); e.DuplicateOf != "lisbon" {
		r.t.Errorf("old content under a new id is no duplicate: %+v", e)
	}
	if conflicts := must(r.read().ListEvents(ctx, view.Filter{Bank: "ana", Cause: "id_conflict", Limit: 1}))(r.t).Items; len(conflicts) > 0 {
		r.t.Errorf("an old event that was sent again is a conflict: %+v", conflicts)
	}
	straggler := persistence.Delivery{Identity: "straggler", Published: time.Unix(1, 0), Parsed: memory.Parse(memory.Message{
		Bank: "bo", Body: []byte(`{"id":"diary-0","document_id":"diary","content":"The safe is behind the clock."}`),
	})}
	if stored := must(r.store.Writer(r.config.Rules).Intake(ctx, []persistence.Delivery{straggler}))(r.t); len(straggler.Events) != 1 || stored.Events != 0 {
		r.t.Errorf("a straggler of a forgotten document was stored: %+v", stored)
	}
}

// subjectsOf are an outcome's own subject, and that of its copy for a tenant.
func subjectsOf(o memory.Outcome) []string {
	prefix := "retaind.outcome." + o.Type + "."
	return []string{prefix + memory.EncodeBank(o.Bank), prefix + o.Bank}
}

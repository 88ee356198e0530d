package upgrade

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

const (
	exportedBank = "ana"
	// rebuiltBank is frozen at the start of a rebuild, which gives it new facts.
	rebuiltBank = "acme.bob"
	deletedTurn = `{"id":"pin","content":"My locker is number nine.","timestamp":"2025-01-01T00:00:00Z"}`
)

var (
	frozenKey      = persistence.Key{ID: "frozen", Digest: []byte("a digest"), Tenant: "acme", Access: "write", Name: "backend"}
	tenantSettings = policy.Settings{
		DailyTokens: new(int64(5_000_000)), MaxInFlight: new(4), Instructions: new("Keep no health data."),
		KeepFor: new(200 * 365 * 24 * time.Hour), MentalModels: map[string]string{"pets": "What pets are there?"},
	}
	bankSettings = policy.Settings{BatchWait: new(time.Minute), Paused: new(false)}
)

// addTenant gives a release that is being frozen a tenant, with a key, settings, a deletion and a correction.
func (r *rig) addTenant(w *consumer.Worker, settle func()) {
	ctx := r.t.Context()
	must(w.AddKey(ctx, frozenKey))(r.t)
	r.check(r.store.StartSession(ctx, []byte("a cookie's digest"), frozenKey.ID, time.Hour))
	r.check(w.ChangeSettings(ctx, "acme", "", func(s *policy.Settings) { *s = tenantSettings }))
	r.check(w.ChangeSettings(ctx, "", "acme.cy", func(s *policy.Settings) { *s = bankSettings }))
	r.publish("retain.acme.ana", deletedTurn)
	r.publish("retain.acme.ana", `{"id":"dog","content":"I have a dog."}`)
	r.publish("retain."+rebuiltBank, `{"id":"tuba","content":"I play the tuba."}`)
	settle()
	must(w.DeleteEvent(ctx, "acme.ana", "pin"))(r.t)
	facts := must(r.read().ListFacts(ctx, view.Filter{Bank: "acme.ana", Limit: 1}))(r.t).Items
	r.check(w.CorrectFact(ctx, "acme.ana", facts[0].ID, "I have two dogs."))
	settle()
}

// checkTenant finds what addTenant left, after an upgrade.
func (r *rig) checkTenant() {
	ctx := r.t.Context()
	keys := must(r.store.FindKeys(ctx, []string{frozenKey.ID}))(r.t)
	for i := range keys {
		keys[i].CreatedAt = time.Time{}
	}
	levels := must(r.store.Writer(r.config.Rules).Settings(ctx, "acme", "acme.cy"))(r.t)
	r.publish("retain.acme.ana", deletedTurn)
	r.until("the deleted turn to be dropped", nothingPending)
	after := r.show()
	want := []any{[]persistence.Key{frozenKey}, tenantSettings, bankSettings, []string{"I have two dogs."}, []string{"I play the tuba."}}
	if diff := cmp.Diff(want, []any{keys, levels.Tenant, levels.Bank, after["acme.ana"].facts(), after[rebuiltBank].facts()}); diff != "" {
		r.t.Errorf("the tenant's key, settings and facts (-want +got):\n%s", diff)
	}
}

// checkExport imports a release's export into an empty database, which must then show the same.
func (r *rig) checkExport(dir string) {
	ctx := r.t.Context()
	var before map[string]shown
	r.check(json.Unmarshal(must(os.ReadFile(filepath.Join(dir, "shown.json")))(r.t), &before))
	must(r.store.Migrate(ctx))(r.t)
	file := bytes.NewReader(must(os.ReadFile(filepath.Join(dir, "export.jsonl")))(r.t))
	_, _, err := r.store.Writer(r.config.Rules).Import(ctx, exportedBank, file, true)
	r.check(err)
	if diff := cmp.Diff(before[exportedBank].texts(), r.show()[exportedBank].texts()); diff != "" {
		r.t.Errorf("the import differs from the bank that was exported (-bank +import):\n%s", diff)
	}
}

func (s shown) facts() (texts []string) {
	for _, f := range s.Facts {
		texts = append(texts, f.Text)
	}
	return texts
}

// texts leave out the ids of facts and observations, which an import makes anew.
func (s shown) texts() []string {
	texts := s.facts()
	for _, e := range s.Events {
		texts = append(texts, e.ID+" "+e.State+" "+e.Content)
	}
	for _, o := range s.Observations {
		texts = append(texts, o.State+" "+o.Text)
	}
	for _, m := range s.MentalModels {
		texts = append(texts, m.Question+" "+m.Answer)
	}
	return slices.Sorted(slices.Values(texts))
}

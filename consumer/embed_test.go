//go:build integration

package consumer_test

import (
	"context"
	"crypto/rand"
	"net/url"
	"strings"
	"testing"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/openai"
)

// useEmbedder gives later workers the simulator's embeddings.
func (r *rig) useEmbedder(model string, dimensions int) {
	embedder := openai.NewEmbedder(openai.Config{BaseURL: r.simURL, Model: model})
	r.t.Cleanup(embedder.Close)
	r.config.Embedding = consumer.Embedding{Embedder: embedder, Model: model, Dimensions: dimensions}
}

// allEmbedded checks that every fact and current observation has a vector of that length.
func (r *rig) allEmbedded(dimensions int) {
	r.t.Helper()
	s := r.settle()
	r.same("the vectors", int64(r.number(`SELECT count(*) FROM embeddings WHERE cardinality(vector) = $1`, dimensions)), s.Facts.Total+s.Observations)
}

func (r *rig) refusesToStart(naming string) {
	r.t.Helper()
	w := r.launch()
	select {
	case <-w.Started():
		r.t.Fatalf("the worker started, and should have named %q", naming)
	case <-w.ended:
	}
	if w.err == nil || !strings.Contains(w.err.Error(), naming) {
		r.t.Errorf("the worker ended with %v, which does not name %q", w.err, naming)
	}
}

// felineEmbedder knows one thing: that a kitten is a cat.
type felineEmbedder struct{}

func (felineEmbedder) Embed(_ context.Context, texts []string) (vectors [][]float32, _ error) {
	for _, text := range texts {
		vector := []float32{0, 1}
		if strings.Contains(text, "cat") || strings.Contains(text, "kitten") {
			vector = []float32{1, 0}
		}
		vectors = append(vectors, vector)
	}
	return vectors, nil
}

func TestHybridSearchFindsWhatSharesNoWord(t *testing.T) {
	r := newAuditedRig(t)
	r.config.Embedding = consumer.Embedding{Embedder: felineEmbedder{}, Model: "feline"}
	r.consolidateBy(map[string]func(memory.Prompt) memory.Change{
		"The kitten purrs.": changing(memory.Update, "My cat purrs.", "I have a cat."),
	})
	w := r.start()
	r.learn("ana", appending("pets", saying("I have a cat.")), fields{"items": series("Box %d is empty.", 70)})
	r.same("the best for kitten", must(w.Recall(t.Context(), "ana", memory.Query{Text: "kitten"}))(t)[0].Text, "I have a cat.")

	r.learn("ana", saying("The kitten purrs."), saidIn(1, "I live in Paris."), saidIn(2, "I live in Rome."))
	r.same("the sources", r.observation("ana", "My cat purrs.").SourceCount, 2)
	r.allEmbedded(2)
	must(w.ForgetDocument(t.Context(), "ana", "pets"))(t)
	r.allEmbedded(2)
	must(w.ForgetBank(t.Context(), "ana"))(t)
	r.allEmbedded(2)
}

func TestHybridWorkersRefuseAnotherModelUntilTheVectorsAreDropped(t *testing.T) {
	r := newAuditedRig(t)
	r.useEmbedder("first", 32)
	r.refusesToStart("64 dimensions, not 32")
	r.useEmbedder("first", 0)
	w := r.start()
	r.learn("ana", saying("I like tea."))
	r.allEmbedded(64)
	r.check(w.stop())

	r.sim.Set(sim.Config{Dimensions: 16})
	r.refusesToStart("16 dimensions, not 64")
	r.useEmbedder("second", 0)
	r.refusesToStart("--drop-vectors")
	r.check(r.store.DropVectors(t.Context()))
	r.start()
	r.allEmbedded(16)
	r.same("the extractions", len(r.calls(memory.Extract, "")), 1)
}

func TestHybridWorkFailsAtOnceOnAWrongDimensionAndPaysForNoConsolidation(t *testing.T) {
	r := newAuditedRig(t)
	r.useEmbedder("sim", 0)
	w := r.start()
	r.sim.Set(sim.Config{Dimensions: 16})
	// Each new fact has the failed operations tried again, which uses up the first one's attempts.
	for i, content := range series("Box %d is empty.", 3) {
		r.retain("ana", content)
		r.until("both operations have failed", func(s view.Status) bool {
			return s.Facts.Total == int64(i+1) && s.Operations == view.OperationCounts{Failed: 2}
		})
	}
	r.sameSet("the causes", r.column(`SELECT kind || ' ' || cause FROM operations`), []string{"embed integrity", "consolidate integrity"})
	r.same("the consolidations", len(r.calls(memory.Consolidate, "")), 0)
	r.same("what text alone recalls", len(must(w.Recall(t.Context(), "ana", memory.Query{Text: "box"}))(t)), 3)

	r.check(w.stop())
	r.sim.Set(sim.Config{})
	must(r.start().Wake(t.Context(), ""))(t)
	r.allEmbedded(64)
	r.believes("ana", series("Box %d is empty.", 3)...)
}

func TestHybridWorkersLoseNothingInAnEmbeddingsOutage(t *testing.T) {
	r := newAuditedRig(t)
	r.useEmbedder("sim", 0)
	r.sim.Set(sim.Config{Fault: sim.Unavailable, Purposes: []memory.Purpose{sim.Embed}})
	w := r.start()
	r.retainTogether("ana", "I like tea.", "I own a bike.")
	r.until("all is consolidated", func(s view.Status) bool { return s.Observations == 2 })
	testenv.Eventually(t, "embedding has been retried", func() bool { return r.number(`SELECT max(retries) FROM operations`) > 3 })
	r.same("what text alone recalls", must(w.Recall(t.Context(), "ana", memory.Query{Text: "bike"}))(t)[0].Text, "I own a bike.")

	r.sim.Set(sim.Config{})
	r.allEmbedded(64)
	r.same("the paid calls", []int{len(r.calls(memory.Extract, "")), len(r.calls(memory.Consolidate, ""))}, []int{1, 1})
}

func TestHybridWorkersEmbedWhatWasLearnedWithoutThem(t *testing.T) {
	r := newAuditedRig(t)
	r.consolidateBy(map[string]func(memory.Prompt) memory.Change{"It is grey.": changing(memory.Update, "I have a grey cat.", "I have a cat.")})
	for _, content := range []string{"I have a cat.", "It is grey."} {
		r.config.Embedding = consumer.Embedding{}
		w := r.start()
		r.learn("ana", saying(content))
		r.check(w.stop())
		r.useEmbedder("sim", 0)
		w = r.start()
		r.allEmbedded(64)
		r.check(w.stop())
	}
	r.same("the calls for the reworded observation", len(r.calls(sim.Embed, "I have a grey cat.")), 1)
}

func TestHybridWorkersReadEveryFactAtStartOnlyAfterAWorkerWithNoEmbedder(t *testing.T) {
	r := newAuditedRig(t)
	r.useEmbedder("sim", 0)
	w := r.start()
	r.learn("ana", saying("I have a cat."))
	r.allEmbedded(64)
	r.check(w.stop())

	r.exec(`DELETE FROM embeddings`) // which only a scan would notice
	with, without := r.config.Rules, r.config.Rules
	with.Embeddings = true
	r.same("the requests at a start", len(must(r.store.Writer(with).ResumeEmbedding(t.Context()))(t)), 0)
	must(r.store.Writer(without).ResumeEmbedding(t.Context()))(t)
	r.start()
	r.allEmbedded(64)
}

func TestHybridWorkCanBeCalledOffByDroppingTheVectors(t *testing.T) {
	r := newAuditedRig(t)
	r.useEmbedder("sim", 0)
	r.sim.Set(sim.Config{Fault: sim.Unavailable, Purposes: []memory.Purpose{sim.Embed}})
	w := r.start()
	r.retain("ana", "I like tea.")
	r.until("only vectors are pending", func(s view.Status) bool { return s.Observations == 1 })
	r.check(w.stop())
	r.check(r.store.DropVectors(t.Context()))
	r.config.Embedding = consumer.Embedding{}
	r.start()
	r.settle()
	r.same("the tasks", r.number(`SELECT count(*) FROM tasks`), 0)
}

func TestHybridWorkersNameTheMissingExtension(t *testing.T) {
	r := newRig(t)
	// The server has pgvector, but this role may not create it.
	role := "retaind_test_" + strings.ToLower(rand.Text())
	r.exec(`CREATE ROLE ` + role + `; GRANT ALL ON ALL TABLES IN SCHEMA public TO ` + role + `; GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO ` + role)
	t.Cleanup(func() { must(r.db.Exec(context.Background(), `DROP OWNED BY `+role+`; DROP ROLE `+role))(t) })
	limited := must(url.Parse(r.dbURL))(t)
	query := limited.Query()
	query.Set("role", role)
	limited.RawQuery = query.Encode()
	r.config.Store = r.open(limited.String())
	r.useEmbedder("sim", 0)
	r.refusesToStart("CREATE EXTENSION vector")
}

func TestHybridWorkersIsolateAndListATextThatTheEmbedderTurnsDown(t *testing.T) {
	r := newAuditedRig(t)
	r.useEmbedder("sim", 0)
	r.sim.Set(poison(sim.Embed, sim.BadRequest))
	w := r.start()
	r.retainTogether("ana", "I like tea.", bad, "I own a bike.")
	s := r.quiet()
	r.same("the observations, vectors and failures", []int64{s.Observations, int64(r.number(`SELECT count(*) FROM embeddings`)), s.Failed.Embeddings}, []int64{3, 4, 2})
	r.check(w.stop())
	r.start()
	// One search, and two attempts each for its fact and its observation, which may share their first.
	if s = r.quiet(); len(r.calls(sim.Embed, "Atlantis")) > 5 || s.Model.TokensToday != r.sim.Stats().Tokens {
		t.Errorf("%d calls; the ledger has %d tokens, and the provider billed %d", len(r.calls(sim.Embed, "Atlantis")), s.Model.TokensToday, r.sim.Stats().Tokens)
	}
}

func TestHybridWorkObeysAPauseAndABudget(t *testing.T) {
	for name, hold := range map[string]string{"a pause": `paused = true`, "a budget": `bank_daily_tokens = 1`} {
		t.Run(name, func(t *testing.T) {
			r := newAuditedRig(t)
			r.config.Limits = nil
			w := r.start()
			r.learn("ana", saying("I like tea."))
			r.check(w.stop())
			r.exec(`UPDATE fleet SET ` + hold)
			r.useEmbedder("sim", 0)
			w = r.start()
			r.until("the work is held", func(s view.Status) bool { return s.Model.State == "paused" || s.Operations.Waiting == 1 })
			r.same("what text alone recalls", must(w.Recall(t.Context(), "ana", memory.Query{Text: "tea"}))(t)[0].Text, "I like tea.")
			r.same("the calls", len(r.calls(sim.Embed, "tea")), 0)
			r.exec(`UPDATE fleet SET paused = false, bank_daily_tokens = 0`)
			r.allEmbedded(64)
		})
	}
}

func TestHybridRetriesDoNotEmbedTheirSearchAgain(t *testing.T) {
	r := newAuditedRig(t)
	r.useEmbedder("sim", 0)
	r.sim.Set(sim.Config{Fault: sim.Unavailable, Purposes: []memory.Purpose{memory.Consolidate}, Count: 3})
	r.start()
	r.learn("ana", saying("I like tea."))
	// It is embedded as a search, as a fact and as an observation.
	r.same("the consolidations and embeddings", []int{len(r.calls(memory.Consolidate, "")), len(r.calls(sim.Embed, "tea"))}, []int{4, 3})
}

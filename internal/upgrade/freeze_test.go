package upgrade

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/builtin"
	"github.com/retaind/retaind/policy"
)

var freezeAs = flag.String("freeze", "", "first freeze today's code as the release with this name")

// A stream is one as a release left it.
type stream struct {
	Config    jetstream.StreamConfig     `json:"config"`
	Consumers []jetstream.ConsumerConfig `json:"consumers"`
	Messages  []message                  `json:"messages"`
}

// A fussy model fails on certain words, to leave work in every state.
type fussy struct{ builtin.Model }

func (m fussy) Ask(ctx context.Context, p memory.Prompt) (memory.Answer, error) {
	chunk, fact := fmt.Sprint(p.Chunks), fmt.Sprint(p.Facts)
	switch {
	case strings.Contains(chunk, "forbidden"), strings.Contains(fact, "bitter"):
		return memory.Answer{}, &policy.Failure{Class: policy.Refused, Detail: "400 content_filter"}
	case strings.Contains(chunk, "flaky"), strings.Contains(fact, "stubborn"):
		return memory.Answer{}, &policy.Failure{Class: policy.Unavailable, Detail: "503 overloaded"}
	case strings.Contains(fact, "broken"):
		return memory.Answer{}, &policy.Failure{Class: policy.Integrity, Detail: "a vector of the wrong length"}
	case strings.Contains(p.Question, "secret"):
		return memory.Answer{Usage: memory.Usage{Input: 90, Output: 10}}, &policy.Failure{Class: policy.BadOutput, Detail: "not JSON"}
	case strings.Contains(chunk, "endless"):
		<-ctx.Done()
		return memory.Answer{}, ctx.Err()
	}
	return m.Model.Ask(ctx, p)
}

// freeze brings a worker into the middle of its work, and writes down all that it has.
func (r *rig) freeze(dir string) {
	link := testenv.Proxy(r.t, strings.TrimPrefix(r.natsURL, "nats://"))
	r.config.JetStream, r.config.Model = r.connect("nats://"+link.Addr()), fussy{}
	r.config.Log, r.config.Rules.Policy = zerolog.Nop(), policy.Default()
	r.config.Rules.Policy.BackoffBase, r.config.Rules.Policy.TaskRetries = 10*time.Minute, 0
	r.listen(http.StatusInternalServerError)
	w, ctx := must(r.start())(r.t), r.t.Context()
	settle := func(running int64) {
		r.until("the work to settle", func(s view.Status) bool {
			return s.Operations.Queued == 0 && s.Operations.Running == running && s.Model.CallsInFlight == running
		})
	}

	for _, m := range [][2]string{
		{"ana", `{"id":"paris","content":"I live in Paris.","role":"user","name":"Ana","timestamp":"2024-01-05T09:00:00+01:00",` +
			`"context":"support chat","tags":["profile"],"metadata":{"app":"web"}}`},
		{"ana", `{"id":"lisbon","content":"I moved to Lisbon.","role":"user","name":"Ana","timestamp":"2025-05-30T09:00:00Z"}`},
		{"ana", `{"id":"twin","content":"I moved to Lisbon.","role":"user","name":"Ana","timestamp":"2025-05-30T09:00:00Z"}`},
		{"ana", `{"id":"notes-1","document_id":"notes","content":"The shed is green."}`},
		{"ana", `{"id":"notes-2","document_id":"notes","update_mode":"replace","content":"The shed is blue."}`},
		{"ana", `{"id":"list-1","document_id":"list","update_mode":"replace","items":[{"id":"oars","content":"The boat has two oars."}]}`},
		{"bo", `{"id":"diary-1","document_id":"diary","content":"The key is under the mat."}`},
		{"ana", `{"id":"refused","content":"I know a forbidden word."}`},
		{"ana", `{"id":"bitter","content":"I drink bitter tea."}`},
		{"ana", `{"id":"wrong","content":7}`},
		{"ana", "{\"content\": \"cut \xff"},
		{"team%2F%E6%9D%8E", `{"document_id":"chat","messages":[{"role":"user","content":"我住在北京。"},{"role":"user","content":"It's Li's \\ desk."}]}`},
		{"cy", `{"id":"cat","content":"I have a secret cat."}`},
		{"gone", `{"id":"gone","content":"This bank will be forgotten."}`},
		{"parked", `{"id":"stubborn","content":"I keep a stubborn donkey."}`},
		{"parked", `{"id":"flaky","content":"I bake flaky pastry."}`},
		{"failed", `{"id":"broken","content":"I have a broken clock."}`},
	} {
		r.publish("retain."+m[0], m[1])
		settle(0)
	}
	r.check(w.DefineMentalModel(ctx, "ana", "home", "Where does Ana live?"))
	r.check(w.DefineMentalModel(ctx, "cy", "hidden", "What is the secret?"))
	must(w.ForgetBank(ctx, "gone"))(r.t)
	r.addTenant(w, func() { settle(0) })
	r.publish("retain.leased", `{"id":"endless","content":"I read an endless book."}`)
	settle(1)
	testenv.Eventually(r.t, "the outbox to empty", func() bool { return len(r.texts(`SELECT type FROM outbox`)) == 0 })
	// Vectors are plain arrays, so they can be frozen where there is no pgvector.
	r.exec(`INSERT INTO embeddings (id, bank, fact, vector) SELECT id, bank, true, '{0.6,0.8}' FROM facts WHERE text LIKE '%Lisbon%';
		UPDATE installation SET embed_model = 'sim', embed_dimensions = 2`)

	// With the worker cut off from NATS, outcomes stay in the outbox and messages in their streams.
	link.Cut()
	rules := r.config.Rules
	rules.Webhooks = true
	_, _, err := r.store.Writer(rules).Forget(ctx, "bo", "diary", time.Now())
	r.check(err)
	_, _, err = r.store.Writer(rules).StartRebuild(ctx, rebuiltBank)
	r.check(err)
	r.exec(`INSERT INTO recoveries (epoch, time, reapplied) VALUES ('earlier', now() - interval '1 hour', 3)`)
	r.publish("retain.ana", `{"id":"lisbon","content":"I moved to Lisbon.","role":"user","name":"Ana","timestamp":"2025-05-30T09:00:00Z"}`)
	r.publish("retain.ana", `{"id":"triplet","content":"I moved to Lisbon.","role":"user","name":"Ana","timestamp":"2025-05-30T09:00:00Z"}`)
	r.publish("retain.team%2F%E6%9D%8E", `{"document_id":"chat","messages":[{"role":"user","content":"我住在北京。"},{"role":"user","content":"I play the erhu."}]}`)
	must(r.js.PublishMsg(ctx, &nats.Msg{Subject: "retain.new", Header: nats.Header{"Nats-Msg-Id": {"bees"}}, Data: []byte("I keep bees.")}))(r.t)
	r.publish("retaind.work.consolidate.ana", "")

	r.checkCoverage()
	r.check(os.MkdirAll(dir, 0o750))
	r.check(os.WriteFile(filepath.Join(dir, "database.sql"), r.dump(), 0o600))
	var export bytes.Buffer
	r.check(w.Export(ctx, exportedBank, &export))
	r.check(os.WriteFile(filepath.Join(dir, "export.jsonl"), export.Bytes(), 0o600))
	for name, value := range map[string]any{"streams.json": r.streams(), "shown.json": r.show()} {
		r.check(os.WriteFile(filepath.Join(dir, name), append(must(json.MarshalIndent(value, "", " "))(r.t), '\n'), 0o600))
	}
}

// checkCoverage fails if a table or a state is left out, as a new one would be.
func (r *rig) checkCoverage() {
	wanted := []string{
		"events WHERE state = 'pending'", "events WHERE state = 'gave_up'", "events WHERE state = 'duplicate'", "events WHERE replaced",
		"tasks WHERE kind = 'consolidate' AND gave_up_at IS NOT NULL", "tasks WHERE kind = 'refresh' AND gave_up_at IS NOT NULL",
		"tasks WHERE kind = 'webhook' AND gave_up_at IS NOT NULL", "tasks WHERE kind = 'webhook' AND gave_up_at IS NULL",
		"operations WHERE failed", "operations WHERE lease_until > now()", "operations WHERE owner = '' AND NOT failed",
		"operations WHERE kind = 'extract' AND not_before > now()", "operations WHERE kind = 'consolidate' AND not_before > now()",
		"observations WHERE superseded_by IS NOT NULL", "cutoffs WHERE forgotten > 0", "cutoffs WHERE replaced > 0", "mental_models WHERE answer <> ''",
	}
	for _, rows := range slices.Concat(wanted, r.texts(`SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'`)) {
		if len(r.texts("SELECT '' FROM "+rows)) == 0 {
			r.t.Fatalf("there are no %s to freeze", rows)
		}
	}
}

// notSQL matches comments, psql's commands, and settings that only some versions of Postgres have.
var notSQL = regexp.MustCompile(`(?m)^(--.*|\\.*|SET \w+_timeout .*|)\n`)

func (r *rig) dump() []byte {
	cmd := exec.Command("pg_dump", "--no-owner", "--no-privileges", "--column-inserts", "--rows-per-insert=1000", r.databaseURL)
	cmd.Stderr = os.Stderr
	dump := notSQL.ReplaceAll(must(cmd.Output())(r.t), nil)
	return append([]byte("-- Code generated by go test -freeze. DO NOT EDIT.\n"), dump...)
}

func (r *rig) streams() (streams []stream) {
	for _, name := range []string{"RETAIN", "RETAIND_WORK", "RETAIND_OUTCOMES", "RETAIND_STORED"} {
		live := must(r.js.Stream(r.t.Context(), name))(r.t)
		s := stream{Config: live.CachedInfo().Config, Messages: r.messages(name)}
		consumers := live.ListConsumers(r.t.Context())
		for info := range consumers.Info() {
			s.Consumers = append(s.Consumers, info.Config)
		}
		r.check(consumers.Err())
		streams = append(streams, s)
	}
	return streams
}

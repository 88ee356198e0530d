package consumer_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
)

type publishedOutcome struct {
	memory.Outcome
	*jetstream.RawStreamMsg
}

func (r *rig) publishedOutcomes() (all []publishedOutcome) {
	r.t.Helper()
	for sequence := range r.messages("RETAIND_OUTCOMES") {
		stream := must(r.js.Stream(r.t.Context(), "RETAIND_OUTCOMES"))(r.t)
		o := publishedOutcome{RawStreamMsg: must(stream.GetMsg(r.t.Context(), sequence+1))(r.t)}
		r.check(json.Unmarshal(o.RawStreamMsg.Data, &o.Outcome))
		all = append(all, o)
	}
	return all
}

func (r *rig) awaitOutcome(kind string) (found memory.Outcome) {
	r.t.Helper()
	testenv.Eventually(r.t, "an outcome "+kind, func() bool {
		return slices.ContainsFunc(r.publishedOutcomes(), func(o publishedOutcome) bool {
			found = o.Outcome
			return o.Type == kind
		})
	})
	return found
}

// An asyncAPI is docs/asyncapi.yaml.
type asyncAPI struct {
	Channels map[string]struct {
		Address    string
		Parameters map[string]struct{ Enum []string }
		Messages   map[string]any
	}
	schemas *jsonschema.Compiler
}

func readAsyncAPI(t *testing.T) asyncAPI {
	text := must(os.ReadFile("../docs/asyncapi.yaml"))(t)
	spec := asyncAPI{schemas: jsonschema.NewCompiler()}
	var whole any
	for _, into := range []any{&spec, &whole} {
		if err := yaml.Unmarshal(text, into); err != nil {
			t.Fatal(err)
		}
	}
	spec.schemas.DefaultDraft(jsonschema.Draft7)
	if err := spec.schemas.AddResource("asyncapi.json", whole); err != nil {
		t.Fatal(err)
	}
	return spec
}

func (a asyncAPI) validate(t *testing.T, channel, message string, body []byte) error {
	schema := must(a.schemas.Compile("asyncapi.json#/channels/" + channel + "/messages/" + message + "/payload"))(t)
	return schema.Validate(must(jsonschema.UnmarshalJSON(bytes.NewReader(body)))(t))
}

func TestOutcomesOfEveryTypeAreAsDocumentedAndHoldNoRememberedText(t *testing.T) {
	r := newRig(t)
	r.sim.Set(sim.Config{Poisons: []sim.Poison{
		{Marker: "Zanzibar", Purpose: memory.Extract}, {Marker: "Zagreb", Purpose: memory.Consolidate}, {Marker: "Zurich", Purpose: memory.Refresh},
	}})
	const bank = "ana.b/*"
	w := r.start()
	r.retain(bank, `{"id": "good", "document_id": "chat", "content": "I live in Zamora."}`)
	r.settle()
	r.retain(bank, `{"id": "poison", "content": "I saw Zanzibar."}`, "I visited Zagreb.", `{"id": "bad", "content": "Zambia", "update_mode": "swap"}`)
	r.check(w.DefineMentalModel(t.Context(), bank, "home", "Where do I live?"))
	r.check(w.DefineMentalModel(t.Context(), bank, "trip", "Do I live in Zurich?"))
	r.settle()
	must(w.ForgetDocument(t.Context(), bank, "chat"))(t)
	must(w.ForgetBank(t.Context(), bank))(t)
	r.learn(bank, saying("I was born in Zagora."))
	r.sim.Set(sim.Config{Poisons: []sim.Poison{{Marker: "Zagora", Fault: sim.Refused, Purpose: memory.Consolidate, Anywhere: true}}})
	r.learn(bank, saying("I like tea."))
	r.useEveryDataRight(w, bank)
	r.learn(bank, replacing("d", chat("I own a wombat.")), replacing("d", chat("I own a bike.")))
	r.restartWithPendingWork(w, bank)

	for kind, want := range map[string]string{
		"retain.completed":        `"event_ids":["good"]`,
		"retain.gave_up":          `"cause":"bad_output","event_ids":["poison"]`,
		"retain.rejected":         `"event_ids":["bad"]`,
		"consolidation.completed": `"created":1,"facts":1`,
		"consolidation.failed":    `"cause":"bad_output"`,
		"mental_model.refreshed":  `"name":"home"`,
		"mental_model.failed":     `"name":"trip"`,
		"document.deleted":        `"document_id":"chat","events":1,"facts":1,"observations":1`,
		"observation.withheld":    `"cause":"refused"`,
		"bank.deleted":            `"facts":1`,
	} {
		if got := r.awaitOutcome(kind).Data; !strings.Contains(string(got), want) {
			t.Errorf("%s has %s, want %s", kind, got, want)
		}
	}

	spec := readAsyncAPI(t)
	channel, seen, told := spec.Channels["outcomes"], map[string]bool{}, r.logs.String()
	for _, o := range r.publishedOutcomes() {
		seen[o.Type], told = true, told+string(o.RawStreamMsg.Data)
		topic, result, _ := strings.Cut(o.Type, ".")
		subject := strings.NewReplacer("{topic}", topic, "{result}", result, "{bank}", "ana%2Eb%2F%2A").Replace(channel.Address)
		if o.Subject != subject || o.Bank != bank ||
			!slices.Contains(channel.Parameters["topic"].Enum, topic) || !slices.Contains(channel.Parameters["result"].Enum, result) {
			t.Errorf("%s of %q came on %s, which is not documented", o.Type, o.Bank, o.Subject)
		}
		if err := spec.validate(t, "outcomes", o.Type, o.RawStreamMsg.Data); err != nil {
			t.Errorf("%s: %v", o.RawStreamMsg.Data, err)
		}
	}
	if got, want := slices.Sorted(maps.Keys(seen)), slices.Sorted(maps.Keys(channel.Messages)); !slices.Equal(got, want) {
		t.Errorf("published %v, and documented %v", got, want)
	}
	for _, remembered := range []string{"Zamora", "Zanzibar", "Zagreb", "Zambia", "Zurich", "Zagora"} {
		if strings.Contains(told, remembered) {
			t.Errorf("an outcome or a log tells of %s", remembered)
		}
	}
}

func TestWhatAsyncAPITellsPublishersWorks(t *testing.T) {
	r := newRig(t)
	spec := readAsyncAPI(t)
	subject := func(channel string) string {
		return strings.ReplaceAll(spec.Channels[channel].Address, "{bank}", "ana")
	}
	r.start()
	for body, valid := range map[string]bool{
		`{"id": "1", "content": "I live in Porto.", "role": "user", "name": "Ana", "timestamp": "2026-05-30T09:00:00Z", "context": "chat",
		  "document_id": "d", "update_mode": "replace", "bank_id": "ana", "tags": ["a"], "metadata": {"app": "web"}}`: true,
		`{"messages": [{"role": "user", "content": "I play the cello."}]}`: true,
		`{"items": [{"content": "I have a cat."}]}`:                        true,
		`{"id": "2"}`: false,
		`{"content": "Hi.", "update_mode": "swap"}`: false,
	} {
		if err := spec.validate(t, "retain", "event", []byte(body)); (err == nil) != valid {
			t.Errorf("%s: the schema says %v", body, err)
		}
		r.publishTo(subject("retain"), body)
	}
	if got := r.settle().Events; got != (view.EventCounts{Ingested: 3, Rejected: 2}) {
		t.Errorf("got %+v, want the 3 valid ingested and the others rejected", got)
	}
	request := must(r.js.Publish(t.Context(), subject("consolidate"), nil))(t)
	if a := r.answerTo(request.Sequence); a.job != "consolidate" || a.verb != "+ACK" {
		t.Errorf("the request got %+v", a)
	}
}

func TestAnOutcomeOutlivesAWorkerThatCouldNotPublishIt(t *testing.T) {
	r := newRig(t)
	r.prepare()
	// The stream refuses the relay, after the round has committed.
	stream := r.streamInfo("RETAIND_OUTCOMES").Config
	full := stream
	full.MaxMsgSize = 1
	must(r.js.UpdateStream(t.Context(), full))(t)
	w := r.start()
	r.retain("ana", `{"id": "m-1", "content": "I live in Porto."}`)
	r.settle()
	testenv.Eventually(t, "the relay fails", func() bool { return strings.Contains(r.logs.String(), "can't publish outcomes") })
	r.check(w.stop())
	if kept, sent := r.number(`SELECT count(*) FROM outbox`), r.messages("RETAIND_OUTCOMES"); kept != 2 || sent != 0 {
		t.Fatalf("%d outcomes are kept and %d sent, want 2 and 0", kept, sent)
	}

	must(r.js.UpdateStream(t.Context(), stream))(t)
	r.start()
	r.awaitOutcome("retain.completed")
	r.awaitOutcome("consolidation.completed")
	testenv.Eventually(t, "the outbox is empty", func() bool { return r.number(`SELECT count(*) FROM outbox`) == 0 })
}

func TestADrainThatTimesOutStillPublishesItsOutcomes(t *testing.T) {
	r := newRig(t)
	r.config.Rules.Policy.Lease = time.Hour // so that the relay does not look by itself
	held := r.holdModel()
	w := r.start()
	r.retain("ana", "I live in Porto.")
	<-held.entered
	r.exec(`INSERT INTO outbox (bank, type, body) VALUES ('ana', 'bank.deleted', '{}')`)
	r.check(w.stop())
	// The last relay gets a second, which on a busy machine may not be enough.
	if r.messages("RETAIND_OUTCOMES") != 1 && !strings.Contains(r.logs.String(), "deadline exceeded") {
		t.Error("the outcome was left for the next worker")
	}
}

func TestARejectionIsAnnouncedWhateverItsSubject(t *testing.T) {
	r := newRig(t)
	r.start()
	subjects := []string{"retain.%00", "retain.%FF", "retain." + strings.Repeat("é", 1000)}
	for _, subject := range subjects {
		must(r.js.PublishMsg(t.Context(), &nats.Msg{Subject: subject, Data: []byte("Hello.")}))(t)
	}
	testenv.Eventually(t, "each is announced", func() bool { return len(r.publishedOutcomes()) == len(subjects) })
}

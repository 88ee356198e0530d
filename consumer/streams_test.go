package consumer_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/retaind/retaind/internal/browse"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/persistence"
)

// startIsRefused expects a worker to end by itself, with an error that mentions the text.
func (r *rig) startIsRefused(mention string) {
	r.t.Helper()
	w := r.launch()
	select {
	case <-w.Started():
		r.t.Fatalf("the worker started; want a refusal with %q", mention)
	case <-time.After(time.Minute):
		r.t.Fatalf("the worker is still retrying; want a refusal with %q", mention)
	case <-w.ended:
	}
	if w.err == nil || !strings.Contains(w.err.Error(), mention) {
		r.t.Fatalf("the worker ended with %v; want %q", w.err, mention)
	}
}

func (r *rig) streamInfo(name string) *jetstream.StreamInfo {
	r.t.Helper()
	return must(r.js.Stream(r.t.Context(), name))(r.t).CachedInfo()
}

// useEmptyDatabase gives the next workers a database of their own, which they migrate.
func (r *rig) useEmptyDatabase() *persistence.Store {
	r.config.Store, r.config.Migrate = r.open(testenv.Database(r.t)), true
	return r.config.Store
}

func (r *rig) publishTo(subject, body string) {
	r.t.Helper()
	must(r.js.Publish(r.t.Context(), subject, []byte(body)))(r.t)
}

func (r *rig) untilObservations(n int64) view.Status {
	r.t.Helper()
	return r.until(fmt.Sprint(n, " observations"), func(s view.Status) bool { return s.Observations == n })
}

func TestDeletedStreamsAndConsumersAreMadeAgain(t *testing.T) {
	for _, gone := range []struct{ stream, consumer string }{
		{"RETAIN", ""}, {"RETAIND_WORK", ""}, {"RETAIND_OUTCOMES", ""},
		{"RETAIN", "retaind_intake"}, {"RETAIND_WORK", "retaind_extract"}, {"RETAIND_WORK", "retaind_consolidate"},
		{"RETAIND_WORK", "retaind_refresh"}, {"RETAIND_WORK", "retaind_webhook"},
	} {
		t.Run(gone.stream+" "+gone.consumer, func(t *testing.T) {
			r := newRig(t)
			r.config.Rules.Policy.Lease = 2 * time.Second
			endpoint := r.webhookEndpoint(nil)
			w, deleted := r.start(), time.Now()
			if gone.consumer == "" {
				r.check(r.js.DeleteStream(t.Context(), gone.stream))
			} else {
				r.check(r.js.DeleteConsumer(t.Context(), gone.stream, gone.consumer))
			}
			testenv.Eventually(t, "a publish is taken", func() bool {
				_, err := r.js.Publish(t.Context(), "retain.ana", []byte(`{"id": "1", "content": "I live in Porto."}`))
				return err == nil
			})
			r.untilObservations(1)
			r.check(w.DefineMentalModel(t.Context(), "ana", "home", "Where do I live?"))
			r.awaitOutcome("mental_model.refreshed")
			r.awaitOutcome("retain.completed")
			testenv.Eventually(t, "a webhook arrives", func() bool { return len(endpoint.received()) > 0 })
			made := must(r.js.Stream(t.Context(), gone.stream))(t).CachedInfo().Created
			if gone.consumer == "" && made.Sub(deleted) < time.Second {
				t.Errorf("the stream was made again after %s, when the server may still be removing its files", made.Sub(deleted))
			}
		})
	}
}

func TestAConsumerWithHarmfulSettingsIsMended(t *testing.T) {
	r := newRig(t)
	r.prepare()
	for name, harm := range map[string]func(*jetstream.ConsumerConfig){
		"few pending":    func(c *jetstream.ConsumerConfig) { c.MaxAckPending = 10 },
		"few deliveries": func(c *jetstream.ConsumerConfig) { c.MaxDeliver = 3 },
		"backoff":        func(c *jetstream.ConsumerConfig) { c.BackOff = []time.Duration{c.AckWait, time.Hour} },
		"ack wait":       func(c *jetstream.ConsumerConfig) { c.AckWait = time.Hour },
		"expiry":         func(c *jetstream.ConsumerConfig) { c.InactiveThreshold = time.Hour },
		"no bodies":      func(c *jetstream.ConsumerConfig) { c.HeadersOnly = true },
		"small pulls":    func(c *jetstream.ConsumerConfig) { c.MaxRequestBatch = 1 },
		"one bank":       func(c *jetstream.ConsumerConfig) { c.FilterSubject = strings.TrimSuffix(c.FilterSubject, ">") + "ana" },
	} {
		for stream, durable := range map[string]string{"RETAIN": "retaind_intake", "RETAIND_WORK": "retaind_extract"} {
			read := func() jetstream.ConsumerConfig {
				return must(r.js.Consumer(t.Context(), stream, durable))(t).CachedInfo().Config
			}
			sound, harmed := read(), read()
			harm(&harmed)
			must(r.js.UpdateConsumer(t.Context(), stream, harmed))(t)
			r.prepare()
			if got := read(); fmt.Sprint(got) != fmt.Sprint(sound) || got.MaxDeliver != -1 || got.MaxAckPending != -1 {
				t.Errorf("%s, %s: got %+v, want %+v", name, durable, got, sound)
			}
		}
	}
}

func TestAConsumerThatCannotBeMendedIsRefused(t *testing.T) {
	r := newRig(t)
	r.config.Streams.Source = "THEIRS"
	must(r.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "THEIRS", Subjects: []string{"retain.>"}}))(t)
	must(r.js.CreateConsumer(t.Context(), "THEIRS", jetstream.ConsumerConfig{Durable: "retaind_intake", AckPolicy: jetstream.AckNonePolicy}))(t)
	r.startIsRefused("lacks explicit acks")
	r.check(r.js.DeleteConsumer(t.Context(), "THEIRS", "retaind_intake"))
	must(r.js.CreatePushConsumer(t.Context(), "THEIRS", jetstream.ConsumerConfig{Durable: "retaind_intake", DeliverSubject: "pushed"}))(t)
	r.startIsRefused("push consumer")
}

func TestAStreamThatCouldLoseEventsIsRefused(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct {
		mention string
		harm    func(*jetstream.StreamConfig)
	}{
		{"kept in memory", func(c *jetstream.StreamConfig) { c.Storage = jetstream.MemoryStorage }},
		{"maximum age", func(c *jetstream.StreamConfig) { c.MaxAge = time.Hour }},
		{"no consumer", func(c *jetstream.StreamConfig) { c.Retention = jetstream.InterestPolicy }},
		{"drops its oldest", func(c *jetstream.StreamConfig) { c.Discard, c.MaxMsgs = jetstream.DiscardOld, 100 }},
		{"drops its oldest", func(c *jetstream.StreamConfig) { c.Discard, c.MaxBytes = jetstream.DiscardOld, 1<<20 }},
		{"each subject", func(c *jetstream.StreamConfig) { c.MaxMsgsPerSubject = 1 }},
		{"lacks the subject", func(c *jetstream.StreamConfig) { c.Subjects[0] = strings.TrimSuffix(c.Subjects[0], ">") + "ana" }},
	} {
		for name, subject := range map[string]string{"RETAIN": "retain.>", "RETAIND_WORK": "retaind.work.>"} {
			config := jetstream.StreamConfig{Name: name, Subjects: []string{subject}, Retention: jetstream.WorkQueuePolicy, Discard: jetstream.DiscardNew}
			c.harm(&config)
			must(r.js.CreateStream(t.Context(), config))(t)
			r.startIsRefused(c.mention)
			r.check(r.js.DeleteStream(t.Context(), name))
			if name == "RETAIN" {
				r.check(r.js.DeleteStream(t.Context(), "RETAIND_WORK"))
			}
		}
	}
}

func TestADatabaseServesOneNamespace(t *testing.T) {
	r := newRig(t)
	r.prepare()
	r.config.Streams.Namespace = "blue"
	r.startIsRefused(`it serves the namespace "", not "blue"`)
	if _, err := r.js.Stream(t.Context(), "blue_RETAIND_WORK"); !errors.Is(err, jetstream.ErrStreamNotFound) {
		t.Errorf("the refused worker left a stream: %v", err)
	}
}

func TestASecondDatabaseNeedsANamespaceAndThenSeesOnlyItsOwnEvents(t *testing.T) {
	r := newRig(t)
	r.start()
	blue := r.useEmptyDatabase()
	r.startIsRefused("belongs to another database")
	r.config.Streams.Namespace = "blue"
	r.start()

	r.publishTo("retain.ana", "I live in Porto.")
	r.publishTo("blue.retain.ana", "I play the cello.")
	for store, want := range map[*persistence.Store]string{r.store: "Porto", blue: "cello"} {
		testenv.Eventually(t, "an observation", func() bool { return must(browse.New(store).Status(t.Context(), ""))(t).Observations > 0 })
		events := must(browse.New(store).ListEvents(t.Context(), view.Filter{Bank: "ana", Limit: 10}))(t).Items
		if len(events) != 1 || !strings.Contains(events[0].Content, want) {
			t.Errorf("got %+v, want only the event about %s", events, want)
		}
	}
	testenv.Eventually(t, "each has its own outcomes", func() bool {
		return r.messages("RETAIND_OUTCOMES") == 2 && r.messages("blue_RETAIND_OUTCOMES") == 2
	})
}

func TestAForeignStreamIsReadUnderItsPrefixAndLeftAsItIs(t *testing.T) {
	r := newRig(t)
	r.config.Streams.Source, r.config.Streams.Prefix, r.config.Streams.MaxBytes = "AGENTS", "other.", 1<<20
	r.startIsRefused("RETAIND_SOURCE_STREAM")
	must(r.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "AGENTS", Subjects: []string{"agents.>"}, MaxAge: time.Hour}))(t)
	before := r.streamInfo("AGENTS").Config
	r.startIsRefused("RETAIND_SOURCE_PREFIX")
	r.config.Streams.Prefix = "agents.memory."
	r.startIsRefused("RETAIND_SOURCE_ACCEPT_LOSS")
	r.config.Streams.AcceptLoss = true

	r.publishTo("agents.billing.ana", "I owe ten euros.")
	r.publishTo("agents.memory.ana", "I live in Porto.")
	r.start()
	r.untilObservations(1)
	if fleet, ana := r.status("").Events, r.status("ana").Events; fleet != ana || ana != (view.EventCounts{Ingested: 1}) {
		t.Errorf("the fleet has %+v and ana %+v; want one event, hers", fleet, ana)
	}
	if after := r.streamInfo("AGENTS"); fmt.Sprint(after.Config) != fmt.Sprint(before) || after.State.Msgs != 2 {
		t.Errorf("the stream changed: %+v", after)
	}
	if _, err := r.js.Stream(t.Context(), "RETAIN"); !errors.Is(err, jetstream.ErrStreamNotFound) {
		t.Errorf("a retain stream was made too: %v", err)
	}
}

func TestAWorkerThatMayCreateNothingOnlyChecks(t *testing.T) {
	r := newRig(t)
	r.config.Streams.Existing = true
	r.startIsRefused("retaind migrate --streams")
	if n := must(r.js.AccountInfo(t.Context()))(t).Streams; n != 0 {
		t.Errorf("it made %d streams", n)
	}
	r.config.Streams.Existing = false
	r.prepare()

	r.config.Streams.Existing, r.config.Streams.MaxBytes = true, 1<<20
	w := r.start()
	r.retain("ana", "I live in Porto.")
	r.untilObservations(1)
	if limit := r.streamInfo("RETAIN").Config.MaxBytes; limit != -1 {
		t.Errorf("it set a limit of %d", limit)
	}
	r.check(w.stop())
	r.check(r.js.DeleteConsumer(t.Context(), "RETAIN", "retaind_intake"))
	r.startIsRefused("needs a pull consumer retaind_intake")
}

func TestAFullStreamRefusesPublishersAndALowerLimitDeletesNothing(t *testing.T) {
	r := newRig(t)
	r.config.Streams.MaxBytes = 4 << 20
	r.prepare()
	var taken uint64
	for ; taken < 100; taken++ {
		if _, err := r.js.Publish(t.Context(), "retain.ana", make([]byte, 256<<10)); err != nil {
			break
		}
	}
	r.config.Streams.MaxBytes = 1 << 20
	r.prepare()
	if kept := r.messages("RETAIN"); taken != 15 || kept != taken {
		t.Fatalf("the stream took %d messages and kept %d; want the 15 that fit", taken, kept)
	}
	if limit := r.streamInfo("RETAIN").Config.MaxBytes; limit != 1<<20 {
		t.Errorf("the limit is %d", limit)
	}
}

func TestReplicasOnASingleServerAreRefused(t *testing.T) {
	r := newRig(t)
	r.config.Streams.Replicas = 3
	r.startIsRefused("RETAIND_STREAM_REPLICAS")
	r.config.Streams.Replicas = 1
	r.prepare()
	r.config.Streams.Replicas = 3
	r.startIsRefused("RETAIND_STREAM_REPLICAS")
}

func TestWorkersStartAndMigrateAtOnce(t *testing.T) {
	r := newRig(t)
	url := testenv.Database(t)
	r.config.Migrate = true
	var workers []*running
	for range 6 {
		r.store = r.open(url)
		r.config.Store, r.config.JetStream = r.store, r.connect(r.natsURL)
		workers = append(workers, r.launch())
	}
	for _, w := range workers {
		select {
		case <-w.Started():
		case <-w.ended:
			t.Fatalf("a worker did not start: %v", w.err)
		}
	}
	r.retain("ana", "I live in Porto.")
	r.untilObservations(1)
}

func TestASchemaOfAnotherReleaseIsRefused(t *testing.T) {
	r := newRig(t)
	r.exec(`UPDATE installation SET oldest_worker = 1000`)
	r.startIsRefused("upgrade retaind")
	r.useEmptyDatabase()
	r.config.Migrate = false
	r.startIsRefused("run `retaind migrate`")
}

package consumer_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
)

// badItems is a message whose n items are all rejected, with ids of about 500 bytes.
func badItems(id string, n int) string {
	return fmt.Sprintf(`{"id": "%s%s", "items": [%s{}]}`, id, strings.Repeat("x", 490), strings.Repeat("{},", n-1))
}

func (r *rig) untilOutcomesAreRefused() {
	r.t.Helper()
	r.stored()
	r.awaitLog("can't publish outcomes")
}

func TestRejectionsOfOneMessageAreReportedTogetherByCause(t *testing.T) {
	r := newRig(t)
	r.prepare()
	r.retain("ana", `{"id": "a", "items": [`+strings.Repeat(`{},`, 300)+`{"content": "When?", "timestamp": "soon"}]}`, `{"id": "b", "items": [{}]}`)
	r.start()
	r.stored()
	var got []string
	for _, data := range r.announced("ana", "retain.rejected") {
		ids := data["event_ids"].([]any)
		place, _, _ := strings.Cut(data["error"].(string), ":")
		got = append(got, fmt.Sprintln(len(ids), ids[0], data["cause"], place))
	}
	r.same("the outcomes", strings.Join(got, ""),
		"250 a#0 no_content items[0]\n50 a#250 no_content items[250]\n1 a#300 invalid_timestamp items[300]\n1 b#0 no_content items[0]\n")
}

func TestOutcomesLeaveASmallServerRoomForPublishers(t *testing.T) {
	r := newRig(t)
	r.js = r.connect("nats://" + testenv.NATSWith(t, &server.Options{JetStream: true, JetStreamMaxStore: 1 << 20, StoreDir: t.TempDir()}))
	r.config.JetStream = r.js
	r.start()
	r.retain("ana", badItems("a", 2500))
	r.untilOutcomesAreRefused()
	r.retain("bob", "I live in Porto.", `{"content": "I like tea.", "ignored": "`+strings.Repeat("x", 300<<10)+`"}`)
	s := r.until("bob's events are ingested", func(s view.Status) bool { return s.Events.Ingested == 2 })
	if s.Outbox.Outcomes == 0 || s.Outbox.OldestSeconds <= 0 {
		t.Errorf("the status shows the outbox as %+v", s.Outbox)
	}
}

func TestOutcomesWaitAtTheirLimitAndAReaderGetsEachOnce(t *testing.T) {
	r := newRig(t)
	r.config.Streams.OutcomeMaxBytes = 200 << 10
	reader := func() jetstream.Consumer {
		return must(r.js.CreateConsumer(t.Context(), "RETAIND_OUTCOMES", jetstream.ConsumerConfig{Durable: "retaind_test_reader"}))(t)
	}
	r.start()
	r.retain("ana", badItems("a", 600))
	r.untilOutcomesAreRefused()
	if state := r.streamInfo("RETAIND_OUTCOMES").State; state.FirstSeq != 1 || state.Bytes > 200<<10 || r.status("").Outbox.Outcomes == 0 {
		t.Fatalf("the stream has %+v, and the outbox %+v", state, r.status("").Outbox)
	}

	seen, consumer := map[string]bool{}, reader()
	testenv.Eventually(t, "the reader has every id", func() bool {
		for message := range must(consumer.FetchNoWait(100))(t).Messages() {
			var outcome memory.Outcome
			var data struct {
				IDs []string `json:"event_ids"`
			}
			r.check(json.Unmarshal(message.Data(), &outcome))
			r.check(json.Unmarshal(outcome.Data, &data))
			for _, id := range data.IDs {
				if seen[id] {
					t.Fatalf("outcome %s came twice", outcome.ID)
				}
				seen[id] = true
			}
			r.check(message.DoubleAck(t.Context()))
		}
		return len(seen) == 600
	})
	r.until("the outbox is empty", func(s view.Status) bool { return s.Outbox == view.Outbox{} })
}

func TestAFullStreamLosesNothingThatOneReaderLacksAndTheOutboxKeepsNothingPastItsTime(t *testing.T) {
	r := newRig(t)
	r.config.Streams.OutcomeMaxBytes = 100 << 10
	r.start()
	must(r.js.CreateConsumer(t.Context(), "RETAIND_OUTCOMES", jetstream.ConsumerConfig{Durable: "retaind_test_slow"}))(t)
	must(r.js.CreateConsumer(t.Context(), "RETAIND_OUTCOMES", jetstream.ConsumerConfig{Durable: "retaind_test_done", FilterSubject: "retaind.outcome.*.*.bob"}))(t)
	r.retain("ana", badItems("a", 400))
	r.untilOutcomesAreRefused()
	waiting := r.status("").Outbox.Outcomes
	r.exec(`UPDATE outbox SET body = jsonb_set(body::jsonb, '{time}', to_jsonb(now() - interval '8 days'))
		WHERE id IN (SELECT id FROM outbox ORDER BY id LIMIT 2)`)
	r.awaitLog(`"outcomes":2,`)
	r.same("the outcomes that still wait", r.status("").Outbox.Outcomes, waiting-2)
	r.same("the first in the stream", r.streamInfo("RETAIND_OUTCOMES").State.FirstSeq, uint64(1))
}

func TestAnOutcomeStreamOfTheFirstReleaseGetsALimitAndKeepsItsOutcomes(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct{ had, set, want int64 }{{0, 0, 256 << 20}, {3 << 20, 0, 3 << 20}, {3 << 20, 2 << 20, 2 << 20}} {
		name := fmt.Sprint("n", c.had, "x", c.set)
		r.config.Streams.Namespace, r.config.Streams.OutcomeMaxBytes = name, c.set
		r.exec(`UPDATE installation SET namespace = NULL`)
		names := memory.Namespace(name)
		must(r.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: names.OutcomeStream(), Subjects: []string{names.Outcome() + ">"}, MaxBytes: c.had}))(t)
		r.publishTo(names.Outcome()+"bank.deleted.ana", "{}")
		r.prepare()
		info := r.streamInfo(names.OutcomeStream())
		r.same(name, []any{info.Config.MaxBytes, info.Config.Discard, info.State.Msgs}, []any{c.want, jetstream.DiscardNew, uint64(1)})
	}
}

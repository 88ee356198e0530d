package client_test

import (
	"encoding/json"
	"errors"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/retaind/retaind/client"
	"github.com/retaind/retaind/internal/testenv"
)

func must[T any](t *testing.T) func(T, error) T {
	return func(v T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func newStream(t *testing.T, maxMessages int64) (jetstream.JetStream, jetstream.Stream) {
	t.Helper()
	conn := must[*nats.Conn](t)(nats.Connect(testenv.NATS(t)))
	t.Cleanup(conn.Close)
	js := must[jetstream.JetStream](t)(jetstream.New(conn))
	return js, must[jetstream.Stream](t)(js.CreateStream(t.Context(), jetstream.StreamConfig{
		Name: "RETAIN", Subjects: []string{"retain.>"}, MaxMsgs: maxMessages, Discard: jetstream.DiscardNew,
	}))
}

func newPublisher(t *testing.T, js jetstream.JetStream, namespace string) *client.Publisher {
	return must[*client.Client](t)(client.New(js, client.WithNamespace(namespace))).NewPublisher()
}

func TestSubjectsAndMessageIDsMatchTheVectors(t *testing.T) {
	t.Parallel()
	var vectors []map[string]string
	if err := json.Unmarshal(must[[]byte](t)(os.ReadFile("../examples/vectors.json")), &vectors); err != nil || len(vectors) == 0 {
		t.Fatalf("no vectors: %v", err)
	}
	js, stream := newStream(t, -1)
	for i, v := range vectors {
		c := must[*client.Client](t)(client.New(js, client.WithTenant(v["tenant"])))
		must[client.Receipt](t)(c.Retain(t.Context(), v["bank"], client.Event{ID: v["id"], Content: "Hi"}))
		sent := must[*jetstream.RawStreamMsg](t)(stream.GetMsg(t.Context(), uint64(i+1)))
		if subject, id := sent.Subject, sent.Header.Get(jetstream.MsgIDHeader); subject != v["subject"] || id != v["message_id"] {
			t.Errorf("got %s and %s, want %v", subject, id, v)
		}
	}
}

func TestTheBrokerNeverDropsAMessageAsADuplicate(t *testing.T) {
	t.Parallel()
	js, stream := newStream(t, -1)
	publisher := newPublisher(t, js, "")
	for i := range 1000 {
		if err := publisher.Send(t.Context(), "ana", strconv.Itoa(i%300), []byte("Hi")); err != nil {
			t.Fatal(err)
		}
	}
	sequence := must[uint64](t)(publisher.Flush(t.Context()))
	if stored := must[*jetstream.StreamInfo](t)(stream.Info(t.Context())).State.Msgs; sequence != 1000 || stored != 1000 {
		t.Errorf("%d messages are stored, through sequence %d; want 1000", stored, sequence)
	}
}

func TestARefusedMessageIsAnErrorThatNamesItsCause(t *testing.T) {
	t.Parallel()
	js, _ := newStream(t, 1)
	for want, publisher := range map[string]*client.Publisher{
		"maximum messages":                newPublisher(t, js, ""),
		"no stream takes other.retain.> ": newPublisher(t, js, "other"),
	} {
		err := errors.Join(publisher.Send(t.Context(), "ana", "1", nil), publisher.Send(t.Context(), "ana", "2", nil))
		if _, flushErr := publisher.Flush(t.Context()); err != nil || flushErr == nil || !strings.Contains(flushErr.Error(), want) {
			t.Errorf("Send: %v; Flush: %v; want only the latter, with %q", err, flushErr, want)
		}
	}
}

func TestAReplaceKeepsItsPlaceAmongDuplicates(t *testing.T) {
	t.Parallel()
	js, stream := newStream(t, -1)
	publisher := newPublisher(t, js, "")
	const order = "aaRRbRabR"
	for _, c := range strings.Split(order, "") {
		var err error
		if c == "R" {
			err = publisher.SendReplace(t.Context(), "ana", []byte(c))
		} else {
			err = publisher.Send(t.Context(), "ana", c, []byte(c))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	var stored []byte
	for i := range must[uint64](t)(publisher.Flush(t.Context())) {
		stored = append(stored, must[*jetstream.RawStreamMsg](t)(stream.GetMsg(t.Context(), i+1)).Data...)
	}
	if string(stored) != order {
		t.Errorf("stored %s, want %s", stored, order)
	}
}

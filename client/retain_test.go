package client_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.opentelemetry.io/otel/propagation"

	"github.com/retaind/retaind/client"
	"github.com/retaind/retaind/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withoutWorkers returns a client in the namespace "test", and the stream it publishes to.
func withoutWorkers(t *testing.T, options ...client.Option) (*client.Client, jetstream.Stream) {
	t.Helper()
	conn, err := nats.Connect(testenv.NATS(t))
	check(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	check(t, err)
	stream, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "test_RETAIN", Subjects: []string{"test.retain.>"}})
	check(t, err)
	c, err := client.New(js, append(options, client.WithNamespace("test"))...)
	check(t, err)
	return c, stream
}

func TestASourcePrefixDecidesTheSubject(t *testing.T) {
	t.Parallel()
	for _, prefix := range []string{"test.retain.x", "test.retain.x.", "test.retain.x.>"} {
		c, stream := withoutWorkers(t, client.WithSourcePrefix(prefix))
		_, err := c.Retain(t.Context(), "ana", client.Event{Content: "Hi"})
		check(t, err)
		_, err = stream.GetLastMsgForSubject(t.Context(), "test.retain.x.ana")
		check(t, err)
	}
	for _, prefix := range []string{"a.*", ">", "a..b", "a b", "."} {
		if _, err := client.New(nil, client.WithSourcePrefix(prefix)); err == nil {
			t.Errorf("%q is taken for a prefix", prefix)
		}
	}
}

func TestAnEventIsPublishedWithAnIDAndItsTrace(t *testing.T) {
	t.Parallel()
	c, stream := withoutWorkers(t)
	const traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	ctx := propagation.TraceContext{}.Extract(t.Context(), propagation.MapCarrier{"traceparent": traceparent})
	receipt, err := c.Retain(ctx, "a.*", client.Event{
		Content: "Hi", DocumentID: "d", UpdateMode: "replace", Time: time.Date(2026, 5, 30, 9, 0, 0, 0, time.UTC),
	})
	check(t, err)
	msg, err := stream.GetMsg(ctx, 1)
	check(t, err)

	id := receipt.IDs[0]
	want := `{"id":"` + id + `","content":"Hi","timestamp":"2026-05-30T09:00:00Z","document_id":"d","update_mode":"replace"}`
	if id == "" || msg.Subject != "test.retain.a%2E%2A" || string(msg.Data) != want {
		t.Errorf("%s got %s, want %s", msg.Subject, msg.Data, want)
	}
	if msg.Header.Get("traceparent") != traceparent || msg.Header.Get("Nats-Msg-Id") != "" {
		t.Errorf("header = %v", msg.Header)
	}
}

func TestABatchWithAnInvalidEventIsNotPublished(t *testing.T) {
	t.Parallel()
	c, stream := withoutWorkers(t)
	for _, bad := range []struct {
		event client.Event
		cause string
	}{
		{client.Event{ID: "bad"}, "no_content"},
		{client.Event{ID: "bad", Flush: true}, "no_content"},
		{client.Event{ID: "bad", Content: "Hi", UpdateMode: "replace"}, "invalid_field"},
		{client.Event{ID: "bad", Content: "Hi", Metadata: map[string]any{"f": t.Name}}, "invalid_field"},
		{client.Event{ID: "b\x00d", Content: "Hi"}, "invalid_field"},
		{client.Event{ID: "bad", Content: strings.Repeat("x", 7<<20+1<<19)}, "over_limit"},
	} {
		_, err := c.Retain(t.Context(), "ana", client.Event{Content: "Fine"}, bad.event)
		if got, ok := errors.AsType[*client.EventError](err); !ok || got.ID != bad.event.ID || got.Cause != bad.cause {
			t.Errorf("got %v, want %s", err, bad.cause)
		}
	}
	info, err := stream.Info(t.Context())
	check(t, err)
	if info.State.Msgs != 0 {
		t.Errorf("%d messages were published", info.State.Msgs)
	}
}

func TestABadOptionIsRefused(t *testing.T) {
	t.Parallel()
	for want, option := range map[string]client.Option{"namespace": client.WithNamespace("a.b"), "URL": client.WithURL("localhost:8377")} {
		if _, err := client.New(nil, option); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about the %s", err, want)
		}
	}
}

func TestAReceiptThatWasSavedIsNotWaitedOn(t *testing.T) {
	t.Parallel()
	c, _ := withoutWorkers(t, client.WithURL("http://127.0.0.1:0"))
	if err := c.Wait(t.Context(), client.Receipt{Bank: "ana", IDs: []string{"1"}}); err == nil || !strings.Contains(err.Error(), "receipt") {
		t.Errorf("got %v", err)
	}
}

package server_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/retaind/retaind/client"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/server"
)

// request checks the error code of a reply, which is empty for success, and that it mentions something.
func request(t *testing.T, conn *nats.Conn, subject, body, code, mention string) []byte {
	t.Helper()
	reply, err := conn.Request(subject, []byte(body), time.Minute)
	check(t, err)
	if reply.Header.Get(micro.ErrorCodeHeader) != code || !strings.Contains(string(reply.Data), mention) {
		t.Errorf("%s %s: got %v %.300s, want %q with %q", subject, body, reply.Header, reply.Data, code, mention)
	}
	return reply.Data
}

func TestNATSPermissionsDecideWhichBanksMayBeRead(t *testing.T) {
	t.Parallel()
	c := newConfig(t)
	c.APIToken, c.NATS.Namespace = fleetToken, "eu"
	c.NATS.User, c.NATS.Password = "worker", "p"
	c.NATS.URL = natsFrom(t, `jetstream { STORE }
		max_payload: 16KB
		authorization { users: [
			{user: worker, password: p, permissions: {
				publish: ["eu.retain.>", "eu.retaind.>", "$JS.>"], subscribe: ["_INBOX.>", "eu.retaind.api.>"], allow_responses: true}}
			{user: acme, password: p, permissions: {publish: "eu.retaind.api.*.acme.>", subscribe: "_INBOX_acme.>"}}] }`)
	srv, _ := start(t, c)
	remembers(t, srv.Client(), "acme.ann.lee", "Porto")
	remembers(t, srv.Client(), "globex.bob", "Oslo")
	acme, err := server.NATSConfig{URL: c.NATS.URL, User: "acme", Password: "p", InboxPrefix: "_INBOX_acme"}.Connect(
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	check(t, err)
	conn := acme.Conn()
	t.Cleanup(conn.Close)

	const recall = "eu.retaind.api.recall.acme."
	check(t, conn.PublishRequest(recall+"ann%2Elee", "eu.retain.globex.bob", nil)) // must not be answered
	request(t, conn, recall+"ann%2Elee", `{"q": "Porto"}`, "", "Porto")
	request(t, conn, recall+"ann.lee", "", "", "Porto")
	var block memory.Context
	check(t, json.Unmarshal(request(t, conn, "eu.retaind.api.context.acme.ann.lee", `{"q": "Hi"}`, "", "Porto"), &block))
	if !strings.HasPrefix(block.Text, "<retaind-memory>") {
		t.Errorf("got %+v", block)
	}
	request(t, conn, recall+"%2F%2E%2E%2Fglobex%2Ebob", "", "", `"items":[]`)
	request(t, conn, recall+"ann.lee", `{"bank_id": "globex.bob"}`, "400", "bank_id")
	request(t, conn, recall+"%zz", "", "400", "hex digits")

	check(t, conn.PublishRequest("eu.retaind.api.recall.globex.bob", conn.NewInbox(), nil))
	testenv.Eventually(t, "the broker to refuse another tenant's bank", func() bool { return errors.Is(conn.LastError(), nats.ErrPermissionViolation) })

	var long []client.Event
	for _, word := range strings.Fields("red green blue black white brown pink grey gold teal navy plum") {
		long = append(long, client.Event{Content: strings.Repeat(word+" ", 400)})
	}
	receipt, err := srv.Client().Retain(t.Context(), "acme.long", long...)
	check(t, err)
	check(t, srv.Client().Wait(t.Context(), receipt))
	request(t, conn, recall+"long", `{"types": ["event"], "limit": 100}`, "413", "max_payload")

	events := callAs(t.Context(), srv, fleetToken, "GET", "/v1/banks/globex.bob/events", "").Body.String()
	if !strings.Contains(events, "Oslo") || strings.Contains(events, "Porto") {
		t.Errorf("a reply subject let acme write to globex: %s", events)
	}
}

func TestRequestsOnNATSCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	c := newConfig(t)
	c.NATSAPI = false
	start(t, c)
	js, err := c.NATS.Connect()
	check(t, err)
	t.Cleanup(js.Conn().Close)
	if _, err := js.Conn().Request("retaind.api.recall.ana", nil, time.Minute); !errors.Is(err, nats.ErrNoResponders) {
		t.Errorf("got %v", err)
	}
}

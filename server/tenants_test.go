package server_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/retaind/retaind/client"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/server"
)

// A sharedBroker is a worker on a broker where the user acme has the permissions that
// docs/tenants.md gives it.
type sharedBroker struct {
	*server.Server
	t              *testing.T
	operator, acme jetstream.JetStream
	refusals       chan error // what the broker has forbidden acme
}

func startSharedBroker(t *testing.T) sharedBroker {
	address := testenv.NATSWith(t, &natsserver.Options{JetStream: true, StoreDir: t.TempDir(), Users: []*natsserver.User{
		{Username: "operator", Password: "o"},
		{Username: "acme", Password: "a", Permissions: &natsserver.Permissions{
			Publish: &natsserver.SubjectPermission{Allow: []string{
				"retain.acme.>",
				"$JS.API.CONSUMER.INFO.RETAIND_OUTCOMES.acme", "$JS.API.CONSUMER.MSG.NEXT.RETAIND_OUTCOMES.acme", "$JS.ACK.RETAIND_OUTCOMES.acme.>",
			}},
			Subscribe: &natsserver.SubjectPermission{Allow: []string{"_INBOX_acme.>", "retaind.outcome.*.*.acme.>"}},
		}},
	}})
	c := newConfig(t)
	c.NATS, c.APIToken, c.HTTPAddr = server.NATSConfig{URL: address, User: "operator", Password: "o"}, fleetToken, "127.0.0.1:0"
	b := sharedBroker{t: t, refusals: make(chan error, 100)}
	b.Server, _ = start(t, c)
	var err error
	b.operator, err = c.NATS.Connect()
	check(t, err)
	t.Cleanup(b.operator.Conn().Close)
	b.acme, err = server.NATSConfig{URL: address, User: "acme", Password: "a", InboxPrefix: "_INBOX_acme"}.Connect(
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { b.refusals <- err }))
	check(t, err)
	t.Cleanup(b.acme.Conn().Close)
	return b
}

func (b sharedBroker) client(js jetstream.JetStream, tenant, secret string) *client.Client {
	web := &http.Client{Transport: new(http.Transport)}
	b.t.Cleanup(web.CloseIdleConnections)
	c, err := client.New(js, client.WithTenant(tenant), client.WithURL(b.URL()), client.WithToken(secret), client.WithHTTPClient(web))
	check(b.t, err)
	return c
}

func (b sharedBroker) expectRefusal(subject string) {
	b.t.Helper()
	testenv.Eventually(b.t, "the broker to refuse "+subject, func() bool { return len(b.refusals) > 0 })
	if err := <-b.refusals; !errors.Is(err, nats.ErrPermissionViolation) || !strings.Contains(err.Error(), subject) {
		b.t.Errorf("%s: %v", subject, err)
	}
}

func TestATenantWritesToItsOwnBanksAndByNoSpellingToAnothers(t *testing.T) {
	t.Parallel()
	b := startSharedBroker(t)
	key, err := b.client(nil, "acme", fleetToken).CreateKey(t.Context(), "ann.lee", "write")
	check(t, err)
	acme := b.client(b.acme, "acme", key.Secret)

	for _, subject := range []string{
		"retain.globex.bob", "retain.globex%2Ebob", "retain.acme", "retain.acme%2Eana", "retain.acmex.bob", "retain.%61cme.ana",
		"retain.*.bob", "retain.>", "retaind.work.consolidate.globex%2Ebob", "retaind.outcome.retain.completed.acme.ana",
	} {
		check(t, b.acme.Conn().Publish(subject, []byte("I am not allowed.")))
		b.expectRefusal(subject)
	}
	// The broker allows these, so they must end in banks of acme.
	for _, rest := range []string{"globex.bob", "%2E%2E%2Fglobex%2Ebob", "%2Eglobex", "%00", "%zz", "%FF", strings.Repeat("x", 300)} {
		_, err := b.acme.Publish(t.Context(), "retain.acme."+rest, []byte("I stay at home."))
		check(t, err)
	}
	for _, body := range []string{
		`{"bank_id": "globex.bob", "content": "I stay at home."}`,
		`{"items": [{"bank_id": "globex.bob", "content": "I stay at home."}]}`,
		`{"specversion": "1.0", "id": "1", "type": "t", "source": "s", "subject": "globex.bob", "data": {"bank_id": "globex.bob", "content": "Hi."}}`,
	} {
		_, err := b.acme.Publish(t.Context(), "retain.acme.ana", []byte(body))
		check(t, err)
	}
	remembers(t, acme, "ann.lee", "Porto") // This waits for all before it, with a bank's write key.

	var banks view.List[view.Bank]
	check(t, json.Unmarshal(callAs(t.Context(), b.Server, fleetToken, http.MethodGet, "/v1/banks", "").Body.Bytes(), &banks))
	if len(banks.Items) != 9 {
		t.Errorf("got %d banks, want 9: %+v", len(banks.Items), banks.Items)
	}
	for _, bank := range banks.Items {
		if memory.TenantOf(bank.Bank) != "acme" {
			t.Errorf("acme wrote to %q", bank.Bank)
		}
	}
}

func TestAPublisherThatLacksItsTenantIsToldSo(t *testing.T) {
	t.Parallel()
	b := startSharedBroker(t)
	impatient, err := jetstream.New(b.acme.Conn(), jetstream.WithPublishAsyncTimeout(100*time.Millisecond))
	check(t, err)
	testenv.Eventually(t, "the error to name the permission", func() bool {
		_, err := b.client(impatient, "", "").Retain(t.Context(), "acme.ana", client.Event{Content: "Hi."})
		return errors.Is(err, nats.ErrPermissionViolation) && strings.Contains(err.Error(), "given that tenant")
	})
}

func TestATenantReadsItsOwnOutcomesAndOlderFiltersMissNone(t *testing.T) {
	t.Parallel()
	b := startSharedBroker(t)
	tenantKey(t, b.Server, "acme", "read")
	tenantKey(t, b.Server, "globex", "read")
	live, err := b.acme.Conn().SubscribeSync("retaind.outcome.retain.completed.acme.>")
	check(t, err)
	for _, subject := range []string{"retaind.outcome.>", "retaind.outcome.*.*.*", "retaind.outcome.*.*.globex.>", "retain.>", "_INBOX.>"} {
		_, err := b.acme.Conn().SubscribeSync(subject)
		check(t, err)
		b.expectRefusal(subject)
	}
	// The tenant ann has no key, so the dot in its bank's name changes nothing.
	for _, bank := range []string{"globex.bob", "ann.lee@example.org", "acme.ana"} {
		remembers(t, b.Client(), bank, "Porto")
	}
	read := func(js jetstream.JetStream, durable, filter string, want ...string) (ids []string) {
		t.Helper()
		_, err := b.operator.CreateConsumer(t.Context(), "RETAIND_OUTCOMES", jetstream.ConsumerConfig{Durable: durable, FilterSubject: filter})
		check(t, err)
		consumer, err := js.Consumer(t.Context(), "RETAIND_OUTCOMES", durable)
		check(t, err)
		var got []string
		testenv.Eventually(t, "the outcomes of "+filter, func() bool {
			batch, err := consumer.FetchNoWait(100)
			check(t, err)
			for message := range batch.Messages() {
				var outcome memory.Outcome
				check(t, errors.Join(json.Unmarshal(message.Data(), &outcome), message.DoubleAck(t.Context())))
				if bank, completed := strings.CutPrefix(message.Subject(), "retaind.outcome.retain.completed."); completed {
					got, ids = append(got, bank), append(ids, outcome.ID)
				}
			}
			return len(got) >= len(want)
		})
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("%s got %q, want %q", filter, got, want)
		}
		return ids
	}
	asReleased := read(b.operator, "release", "retaind.outcome.retain.completed.*", "acme%2Eana", "ann%2Elee%40example%2Eorg", "globex%2Ebob")
	own := read(b.acme, "acme", "retaind.outcome.*.*.acme.>", "acme.ana")
	read(b.operator, "all", "retaind.outcome.>", "acme%2Eana", "acme.ana", "ann%2Elee%40example%2Eorg", "globex%2Ebob", "globex.bob")
	if !slices.Contains(asReleased, own[0]) {
		t.Errorf("the tenant's copy has the id %s, which is none of %q", own[0], asReleased)
	}
	if message, err := live.NextMsgWithContext(t.Context()); err != nil || !strings.Contains(string(message.Data), own[0]) {
		t.Errorf("a plain subscription got %v, %v", message, err)
	}
	check(t, b.acme.Conn().Publish("$JS.API.CONSUMER.MSG.NEXT.RETAIND_OUTCOMES.all", nil))
	b.expectRefusal("RETAIND_OUTCOMES.all")
}

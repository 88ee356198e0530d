package server_test

import (
	"context"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/builtin"
	"github.com/retaind/retaind/server"
)

// behindProxies puts a proxy before each server, and shortens the checks. The lease is so
// long that neither the sweep nor a redelivery can help.
func behindProxies(t *testing.T, direct server.Config) (c server.Config, nats, postgres *testenv.TCPProxy) {
	c, nats = direct, testenv.Proxy(t, strings.TrimPrefix(direct.NATS.URL, "nats://"))
	c.DatabaseURL = editURL(t, c.DatabaseURL, func(u *url.URL) { postgres = testenv.Proxy(t, u.Host); u.Host = postgres.Addr() })
	c.NATS.URL, c.LinkCheck, c.Lease, c.BackoffBase, c.DrainTimeout = nats.Addr(), time.Second, time.Hour, 50*time.Millisecond, time.Second
	return c, nats, postgres
}

// publish goes straight to NATS, as a publisher whose own link is sound.
func publish(t *testing.T, direct server.Config, bank string) {
	js, err := direct.NATS.Connect()
	check(t, err)
	defer js.Conn().Close()
	_, err = js.Publish(t.Context(), "retain."+bank, []byte("I live in Porto."))
	check(t, err)
}

func (d database) untilObserved(bank string) {
	d.t.Helper()
	testenv.Eventually(d.t, bank+" has an observation", func() bool { return d.count("observations WHERE bank = $1", bank) > 0 })
}

func TestWorkGoesOnAfterTheLinksToPostgresGoSilent(t *testing.T) {
	t.Parallel()
	direct := newConfig(t)
	c, _, postgres := behindProxies(t, direct)
	srv, _ := start(t, c)
	t.Cleanup(postgres.Cut)
	remembers(t, srv.Client(), "ana", "Porto")
	postgres.Silence()
	postgres.Restore()
	publish(t, direct, "bo")
	connect(t, direct.DatabaseURL).untilObserved("bo")
}

// An interruptedModel calls a function in the middle of each extraction.
type interruptedModel struct {
	builtin.Model
	meanwhile func()
}

func (m interruptedModel) Ask(ctx context.Context, p memory.Prompt) (memory.Answer, error) {
	if p.Task == memory.Extract {
		m.meanwhile()
	}
	return m.Model.Ask(ctx, p)
}

func TestWorkGoesOnAfterTheLinkToNATSGoesSilent(t *testing.T) {
	t.Parallel()
	direct := newConfig(t)
	c, nats, _ := behindProxies(t, direct)
	c.LinkCheck = 2 * time.Second // so that the pulls on the dead link have expired when it is replaced
	// The request to consolidate is then published into the silence.
	c.Model = interruptedModel{meanwhile: func() { nats.Silence(); nats.Restore() }}
	start(t, c)
	publish(t, direct, "ana")
	connect(t, direct.DatabaseURL).untilObserved("ana")
}

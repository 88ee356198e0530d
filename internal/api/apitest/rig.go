package apitest

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/rs/zerolog"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/internal/api"
	"github.com/retaind/retaind/internal/auth"
	"github.com/retaind/retaind/internal/browse"
	"github.com/retaind/retaind/internal/testenv" //nolint:depguard // only tests import this package
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/builtin"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

// Contents that the model fails on, until [Rig.Relent].
const (
	Refused = "I keep a forbidden word."  // its extraction is given up
	Stuck   = "I keep a stubborn donkey." // its consolidation waits for a retry
)

// A Rig is one worker, with servers of its own.
type Rig struct {
	URL        string
	Transport  *http.Transport
	MaxPayload int64
	// Postgres and NATS stand between the worker and those servers.
	Postgres, NATS *testenv.TCPProxy

	t        testing.TB
	database string
	store    *persistence.Store
	js       jetstream.JetStream
	worker   *consumer.Worker
	model    fussyModel
}

// Start returns a rig that is ready, and that stops with the test.
func Start(t testing.TB, token string) *Rig {
	t.Helper()
	r := &Rig{t: t, database: testenv.MigratedDatabase(t, persistence.Open), Transport: new(http.Transport)}
	var database, broker string
	r.Postgres, database = r.proxy(r.database)
	r.NATS, broker = r.proxy(testenv.NATS(t))

	var err error
	r.store, err = persistence.Open(t.Context(), database)
	r.must(err)
	t.Cleanup(r.store.Close)
	_, err = r.store.Migrate(t.Context())
	r.must(err)
	conn, err := nats.Connect(broker)
	r.must(err)
	t.Cleanup(conn.Close)
	r.MaxPayload = conn.MaxPayload()
	r.js, err = jetstream.New(conn)
	r.must(err)

	log := zerolog.New(zerolog.NewTestWriter(t)).Level(zerolog.WarnLevel)
	r.worker, err = consumer.New(consumer.Config{Store: r.store, JetStream: r.js, Model: &r.model, Log: log})
	r.must(err)
	listener, err := api.Listen("127.0.0.1:0", token)
	r.must(err)
	r.URL = "http://" + listener.Addr().String()
	keys := auth.NewKeyring(r.store, r.worker)
	handler := api.New(api.Config{
		Store: r.store, Worker: r.worker, JetStream: r.js, Token: token, Keys: keys, Log: log,
		Metrics: promhttp.HandlerFor(prometheus.NewRegistry(), promhttp.HandlerOpts{}),
	})

	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, run := range []func(context.Context) error{r.worker.Run, func(ctx context.Context) error { return api.Serve(ctx, listener, handler) }} {
		running.Go(func() {
			if err := run(ctx); err != nil {
				t.Error(err)
			}
		})
	}
	running.Go(func() { keys.KeepFresh(ctx) })
	t.Cleanup(func() {
		r.Transport.CloseIdleConnections()
		stop()
		running.Wait()
	})
	testenv.Eventually(t, "the worker to be ready", func() bool { return r.worker.Ready(ctx) == nil })
	return r
}

// Peer serves the API a second time, with its own token and its own connections to the
// same database, as another worker would. Only its URL and Transport may be used.
func (r *Rig) Peer(token string) *Rig {
	r.t.Helper()
	store, err := persistence.Open(r.t.Context(), r.database)
	r.must(err)
	r.t.Cleanup(store.Close)
	server := httptest.NewServer(api.New(api.Config{Store: store, Worker: r.worker, JetStream: r.js, Token: token}))
	r.t.Cleanup(server.Close)
	return &Rig{URL: server.URL, Transport: r.Transport}
}

func (r *Rig) proxy(address string) (*testenv.TCPProxy, string) {
	u, err := url.Parse(address)
	r.must(err)
	proxy := testenv.Proxy(r.t, u.Host)
	u.Host = proxy.Addr()
	return proxy, u.String()
}

func (r *Rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// Retain publishes a message to a bank.
func (r *Rig) Retain(bank, body string) {
	r.t.Helper()
	_, err := r.js.Publish(r.t.Context(), "retain."+memory.EncodeBank(bank), []byte(body))
	r.must(err)
}

// Status reads a bank's status, or the fleet's, from the store.
func (r *Rig) Status(bank string) view.Status {
	r.t.Helper()
	status, err := browse.New(r.store).Status(r.t.Context(), bank)
	r.must(err)
	return status
}

// Settle waits until all that was published is stored, and no work is due.
func (r *Rig) Settle() {
	r.t.Helper()
	// The broker acknowledges a message before it counts it in the backlog.
	stream, err := r.js.Stream(r.t.Context(), memory.Namespace("").RetainStream())
	r.must(err)
	published := stream.CachedInfo().State.LastSeq
	testenv.Eventually(r.t, "the work to settle", func() bool {
		if backlog, stored, err := r.worker.Backlog(r.t.Context()); err != nil || backlog > 0 || stored < published {
			return false
		}
		operations := r.Status("").Operations
		return operations.Queued+operations.Running == 0
	})
}

// Outcomes returns the stream of outcomes.
func (r *Rig) Outcomes() jetstream.Stream {
	r.t.Helper()
	stream, err := r.js.Stream(r.t.Context(), memory.Namespace("").OutcomeStream())
	r.must(err)
	return stream
}

// LoseOutcomes deletes the stream of outcomes.
func (r *Rig) LoseOutcomes() {
	r.t.Helper()
	r.must(r.js.DeleteStream(r.t.Context(), memory.Namespace("").OutcomeStream()))
}

// Exec runs SQL on the worker's database.
func (r *Rig) Exec(sql string) {
	r.t.Helper()
	conn, err := pgx.Connect(r.t.Context(), r.database)
	r.must(err)
	defer func() { r.must(conn.Close(r.t.Context())) }()
	_, err = conn.Exec(r.t.Context(), sql)
	r.must(err)
}

// Hold runs SQL in a transaction that keeps its locks until release rolls it back.
func (r *Rig) Hold(sql string) (release func()) {
	r.t.Helper()
	conn, err := pgx.Connect(r.t.Context(), r.database)
	r.must(err)
	release = func() { r.must(conn.Close(context.Background())) }
	r.t.Cleanup(release)
	_, err = conn.Exec(r.t.Context(), "BEGIN; "+sql)
	r.must(err)
	return release
}

// Relent makes the model take [Refused] and [Stuck].
func (r *Rig) Relent() { r.model.relented.Store(true) }

type fussyModel struct {
	builtin.Model
	relented atomic.Bool
}

// Size is not zero, as the builtin model's is, so that a budget can hold a call.
func (*fussyModel) Size(memory.Prompt) (memory.Usage, bool) { return memory.Usage{Input: 100}, true }

func (m *fussyModel) Ask(ctx context.Context, p memory.Prompt) (memory.Answer, error) {
	for _, chunk := range p.Chunks {
		if chunk.Text == Refused && !m.relented.Load() {
			return memory.Answer{}, &policy.Failure{Class: policy.Refused, Detail: "400 content_filter"}
		}
	}
	for _, fact := range p.Facts {
		if strings.Contains(fact.Text, Stuck) && !m.relented.Load() {
			return memory.Answer{}, &policy.Failure{Class: policy.Unavailable, Detail: "503 upstream overloaded"}
		}
	}
	return m.Model.Ask(ctx, p)
}

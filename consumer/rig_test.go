package consumer_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/internal/browse"
	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/openai"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// A rig is a real NATS, a real database and a simulated provider, with the
// configuration for workers that use them. Change config before calling start.
type rig struct {
	t       *testing.T
	natsURL string
	dbURL   string
	js      jetstream.JetStream
	db      *pgxpool.Pool
	store   *persistence.Store
	sim     *sim.Server
	simURL  string
	config  consumer.Config
	logs    logBuffer

	mu      sync.Mutex
	answers []answer
}

// quick is the default policy with its waits scaled down.
func quick() policy.Policy {
	p := policy.Default()
	p.BackoffBase, p.BackoffCap = 20*time.Millisecond, 600*time.Millisecond
	p.TaskRetryDelay, p.ProbeInterval, p.Lease = 20*time.Millisecond, 100*time.Millisecond, 10*time.Second
	return p
}

// newRig also marks the test parallel.
func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{t: t, natsURL: testenv.NATS(t), dbURL: testenv.MigratedDatabase(t, persistence.Open), sim: sim.New(sim.Config{Record: true})}
	provider := httptest.NewServer(r.sim)
	t.Cleanup(provider.Close)
	r.simURL = provider.URL + "/v1"
	r.js, r.store = r.connect(r.natsURL), r.open(r.dbURL)
	r.db = must(pgxpool.New(t.Context(), r.dbURL))(t)
	t.Cleanup(r.db.Close)
	must(r.js.Conn().Subscribe("$JS.ACK.>", r.overhear))(t)

	r.config = consumer.Config{
		Store: r.store, JetStream: r.js, Model: r.model(openai.Config{}), Rules: persistence.Rules{Policy: quick()},
		Limits: &policy.Limits{}, DrainTimeout: 100 * time.Millisecond, Log: zerolog.New(&r.logs),
	}
	t.Cleanup(func() {
		if t.Failed() {
			lines := strings.Split(r.logs.String(), "\n")
			t.Logf("the workers' last logs:\n%s", strings.Join(lines[max(0, len(lines)-40):], "\n"))
		}
	})
	return r
}

// must fails the test on an error: must(f())(t).
func must[T any](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		if err != nil {
			tb.Fatal(err)
		}
		return value
	}
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) read() browse.Reader { return browse.New(r.store) }

func (r *rig) connect(url string) jetstream.JetStream {
	conn := must(nats.Connect(url, nats.MaxReconnects(-1), nats.ReconnectWait(20*time.Millisecond), nats.RetryOnFailedConnect(true)))(r.t)
	r.t.Cleanup(conn.Close)
	return must(jetstream.New(conn))(r.t)
}

func (r *rig) open(url string) *persistence.Store {
	store := must(persistence.Open(context.Background(), url))(r.t)
	r.t.Cleanup(store.Close)
	return store
}

// model is the real adapter, talking to the simulator.
func (r *rig) model(c openai.Config) *openai.Model {
	c.BaseURL, c.Model = r.simURL, "sim"
	model := openai.New(c)
	r.t.Cleanup(model.Close)
	return model
}

// A running worker stops with the test, if not before.
type running struct {
	*consumer.Worker
	cancel context.CancelFunc
	ended  chan struct{}
	err    error // Run's, once ended is closed
}

func (w *running) stop() error {
	w.cancel()
	<-w.ended
	return w.err
}

// launch runs a worker with the rig's configuration, and does not wait for it.
func (r *rig) launch() *running {
	ctx, cancel := context.WithCancel(context.Background())
	w := &running{Worker: must(consumer.New(r.config))(r.t), cancel: cancel, ended: make(chan struct{})}
	go func() {
		defer close(w.ended)
		w.err = w.Run(ctx)
	}()
	r.t.Cleanup(func() { _ = w.stop() })
	return w
}

func (r *rig) start() *running {
	r.t.Helper()
	w := r.launch()
	select {
	case <-w.Started():
	case <-w.ended:
		r.t.Fatalf("the worker did not start: %v", w.err)
	}
	return w
}

// prepare creates the streams, so that a backlog can be published before any worker runs.
func (r *rig) prepare() { r.check(must(consumer.New(r.config))(r.t).Prepare(r.t.Context())) }

// retain publishes each body, which is plain text or JSON, as a message of its own.
func (r *rig) retain(bank string, bodies ...string) {
	r.t.Helper()
	for _, body := range bodies {
		must(r.js.Publish(r.t.Context(), "retain."+memory.EncodeBank(bank), []byte(body)))(r.t)
	}
}

// retainTogether publishes contents as one message, so that they share a call.
// Each event's id is its content.
func (r *rig) retainTogether(bank string, contents ...string) {
	r.t.Helper()
	items := make([]map[string]string, len(contents))
	for i, content := range contents {
		items[i] = map[string]string{"id": content, "content": content}
	}
	r.retain(bank, string(must(json.Marshal(map[string]any{"items": items}))(r.t)))
}

// request publishes a request, and returns its sequence in the work stream.
func (r *rig) request(kind policy.Kind, bank string) uint64 {
	r.t.Helper()
	return must(r.js.Publish(r.t.Context(), "retaind.work."+string(kind)+"."+memory.EncodeBank(bank), nil))(r.t).Sequence
}

func (r *rig) status(bank string) view.Status {
	r.t.Helper()
	return must(r.read().Status(r.t.Context(), bank))(r.t)
}

func (r *rig) event(bank, id string) view.Event {
	r.t.Helper()
	return must(r.read().GetEvent(r.t.Context(), bank, id))(r.t)
}

// until waits for the fleet's status to meet a condition.
func (r *rig) until(what string, holds func(view.Status) bool) view.Status {
	r.t.Helper()
	var s view.Status
	testenv.Eventually(r.t, what, func() bool {
		s = r.status("")
		return holds(s)
	})
	return s
}

// messages is how many a stream holds.
func (r *rig) messages(stream string) uint64 {
	r.t.Helper()
	s, err := r.js.Stream(r.t.Context(), stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return 0
	}
	return must(s, err)(r.t).CachedInfo().State.Msgs
}

// stored waits until every message that was published is in Postgres.
func (r *rig) stored() {
	r.t.Helper()
	testenv.Eventually(r.t, "every retain message is acked", func() bool { return r.messages("RETAIN") == 0 })
}

// settle waits until all is stored and nothing is pending.
func (r *rig) settle() view.Status {
	r.t.Helper()
	r.stored()
	return r.until("nothing is pending", func(s view.Status) bool { return s.Operations == view.OperationCounts{} })
}

// quiet is settle, and also waits until no request is left that could cause a call.
func (r *rig) quiet() view.Status {
	r.t.Helper()
	r.settle()
	testenv.Eventually(r.t, "the work stream is empty", func() bool { return r.messages("RETAIND_WORK") == 0 })
	return r.settle()
}

func (r *rig) exec(sql string, args ...any) {
	r.t.Helper()
	must(r.db.Exec(r.t.Context(), sql, args...))(r.t)
}

// number runs a query for one integer.
func (r *rig) number(sql string, args ...any) (n int) {
	r.t.Helper()
	r.check(r.db.QueryRow(r.t.Context(), sql, args...).Scan(&n))
	return n
}

// calls are those of the task that the provider saw with the text in them. An empty task or text is any.
func (r *rig) calls(task memory.Purpose, text string) []sim.Call {
	return slices.DeleteFunc(r.sim.Calls(), func(c sim.Call) bool {
		return task != "" && c.Purpose != task || text != "" && !c.Mentions(text)
	})
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

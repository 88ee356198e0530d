package upgrade

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/internal/browse"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/builtin"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// A rig is an empty database and an empty NATS, with the configuration of a worker for them.
type rig struct {
	t                    *testing.T
	databaseURL, natsURL string
	store                *persistence.Store
	js                   jetstream.JetStream
	config               consumer.Config
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, databaseURL: testenv.Database(t), natsURL: testenv.NATS(t)}
	r.store, r.js = must(persistence.Open(t.Context(), r.databaseURL))(t), r.connect(r.natsURL)
	t.Cleanup(r.store.Close)
	r.config = consumer.Config{
		Store: r.store, JetStream: r.js, Model: builtin.Model{}, Migrate: true, DrainTimeout: time.Millisecond,
		Rules: persistence.Rules{Policy: policy.Default()}, Log: zerolog.New(zerolog.NewTestWriter(t)).Level(zerolog.WarnLevel),
	}
	r.config.Rules.Policy.Lease = 3 * time.Second // the sweep runs three times in each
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
	conn := must(nats.Connect(url))(r.t)
	r.t.Cleanup(conn.Close)
	return must(jetstream.New(conn))(r.t)
}

// start runs a worker until the test ends, or returns why it would not start.
func (r *rig) start() (*consumer.Worker, error) {
	w := must(consumer.New(r.config))(r.t)
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- w.Run(ctx) }()
	select {
	case err := <-ended:
		stop()
		return nil, err
	case <-w.Started():
	}
	r.t.Cleanup(func() {
		stop()
		r.check(<-ended)
	})
	return w, nil
}

// listen gives the worker a webhook that answers with the status, and returns
// the ids of the outcomes that it has been sent.
func (r *rig) listen(status int) *sync.Map {
	var seen sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var outcome memory.Outcome
		if body, err := io.ReadAll(request.Body); err == nil && json.Unmarshal(body, &outcome) == nil {
			seen.Store(outcome.ID, true)
		}
		w.WriteHeader(status)
	}))
	r.t.Cleanup(server.Close)
	r.config.Webhook = consumer.Webhook{URL: server.URL, Secret: "dGVzdA=="}
	return &seen
}

// exec has a connection of its own, since a dump changes its session's settings.
func (r *rig) exec(sql string) {
	r.t.Helper()
	conn := must(pgx.Connect(r.t.Context(), r.databaseURL))(r.t)
	defer conn.Close(r.t.Context())
	must(conn.Exec(r.t.Context(), sql))(r.t)
}

// texts runs a query for one column of text.
func (r *rig) texts(sql string) []string {
	r.t.Helper()
	conn := must(pgx.Connect(r.t.Context(), r.databaseURL))(r.t)
	defer conn.Close(r.t.Context())
	return must(pgx.CollectRows(must(conn.Query(r.t.Context(), sql))(r.t), pgx.RowTo[string]))(r.t)
}

func (r *rig) publish(subject, body string) {
	r.t.Helper()
	must(r.js.Publish(r.t.Context(), subject, []byte(body)))(r.t)
}

// A message is one that a stream holds.
type message struct {
	Subject string      `json:"subject"`
	Header  nats.Header `json:"header,omitempty"`
	Body    string      `json:"body"`
}

func (r *rig) messages(name string) (messages []message) {
	r.t.Helper()
	stream := must(r.js.Stream(r.t.Context(), name))(r.t)
	for sequence := uint64(1); sequence <= stream.CachedInfo().State.LastSeq; sequence++ {
		m, err := stream.GetMsg(r.t.Context(), sequence)
		if !errors.Is(err, jetstream.ErrMsgNotFound) {
			r.check(err)
			messages = append(messages, message{m.Subject, m.Header, string(m.Data)})
		}
	}
	return messages
}

// until waits until every retain message is stored, and the status meets a condition.
func (r *rig) until(what string, met func(view.Status) bool) {
	r.t.Helper()
	testenv.Eventually(r.t, what, func() bool {
		return len(r.messages("RETAIN")) == 0 && met(must(r.read().Status(r.t.Context(), ""))(r.t))
	})
}

func nothingPending(s view.Status) bool { return s.Operations == view.OperationCounts{} }

// A shown is what the API shows of a bank.
type shown struct {
	Events       []view.Event       `json:"events"`
	Facts        []view.Fact        `json:"facts"`
	Observations []view.Observation `json:"observations"`
	MentalModels []view.MentalModel `json:"mental_models"`
	Failures     []view.Failure     `json:"failures"`
}

func (r *rig) show() map[string]shown {
	r.t.Helper()
	ctx, banks := r.t.Context(), map[string]shown{}
	for _, bank := range must(r.read().ListBanks(ctx, view.Filter{Limit: view.MaxLimit}))(r.t).Items {
		f, history := view.Filter{Bank: bank.Bank, Limit: view.MaxLimit}, view.Filter{Bank: bank.Bank, Limit: view.MaxLimit, State: "all"}
		s := shown{
			must(r.read().ListEvents(ctx, f))(r.t).Items, must(r.read().ListFacts(ctx, f))(r.t).Items,
			must(r.read().ListObservations(ctx, history))(r.t).Items, must(r.read().ListMentalModels(ctx, f))(r.t).Items,
			must(r.read().ListFailures(ctx, f))(r.t).Items,
		}
		// What is shown of a retry depends on whether it is due by now.
		for i := range s.Events {
			if e := &s.Events[i]; e.State == "pending" {
				e.RetryAt, e.Cause, e.Error, e.Attempts = time.Time{}, "", "", 0
			}
		}
		for i := range s.Facts {
			if f := &s.Facts[i]; f.State == "unconsolidated" {
				f.Cause, f.Error = "", ""
			}
		}
		banks[bank.Bank] = s
	}
	return banks
}

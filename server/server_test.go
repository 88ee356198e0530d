package server_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/retaind/retaind/client"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/builtin"
	"github.com/retaind/retaind/server"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newConfig names servers of the test's own, and opens no port.
func newConfig(t *testing.T) server.Config {
	c := server.DefaultConfig()
	c.NATS.URL, c.DatabaseURL, c.LLMModel, c.HTTPAddr, c.Log = testenv.NATS(t), testenv.Database(t), builtin.Name, "", new(zerolog.Nop())
	return c
}

// start runs a server until stop is called or the test ends.
func start(t *testing.T, c server.Config) (srv *server.Server, stop func()) {
	t.Helper()
	srv, err := server.New(t.Context(), c)
	check(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := srv.Run(ctx); err != nil {
			t.Errorf("Run: %v", err)
		}
	}()
	stop = sync.OnceFunc(func() { cancel(); <-stopped; srv.Close() })
	t.Cleanup(stop)
	select {
	case <-srv.Ready():
	case <-stopped:
		t.FailNow()
	}
	return srv, stop
}

func remembers(t *testing.T, c *client.Client, bank, city string) {
	t.Helper()
	receipt, err := c.Retain(t.Context(), bank, client.Event{Content: "I live in " + city + "."})
	check(t, err)
	check(t, c.Wait(t.Context(), receipt))
	found, err := c.Recall(t.Context(), bank, memory.Query{Text: city})
	if err != nil || len(found) == 0 || !strings.Contains(found[0].Text, city) {
		t.Fatalf("recalled %+v, %v; want %s", found, err, city)
	}
}

type countedModel struct {
	builtin.Model
	calls atomic.Int64
}

func (m *countedModel) Ask(ctx context.Context, p memory.Prompt) (memory.Answer, error) {
	m.calls.Add(1)
	return m.Model.Ask(ctx, p)
}

func TestWhatTheCallerSuppliesIsUsedAndLeftOpen(t *testing.T) {
	t.Parallel()
	c := newConfig(t)
	pool, err := pgxpool.New(t.Context(), c.DatabaseURL)
	check(t, err)
	defer pool.Close()
	conn, err := nats.Connect(c.NATS.URL)
	check(t, err)
	defer conn.Close()
	var logged strings.Builder
	model := &countedModel{}
	c.Pool, c.Conn, c.Model, c.Log = pool, conn, model, new(zerolog.New(zerolog.SyncWriter(&logged)))
	c.DatabaseURL, c.NATS.URL, c.LLMModel = "", "not a URL://", ""

	for _, city := range []string{"Porto", "Faro"} { // The second server finds both still usable.
		srv, stop := start(t, c)
		remembers(t, srv.Client(), city, city)
		stop()
	}
	check(t, pool.Ping(t.Context()))
	check(t, conn.Flush())
	if model.calls.Load() < 2 || !strings.Contains(logged.String(), `"message":"ready"`) {
		t.Errorf("the model got %d calls, and the logger:\n%s", model.calls.Load(), &logged)
	}
	// Only the connection's own inbox for requests may remain.
	testenv.Eventually(t, "the servers' subscriptions end", func() bool { return conn.NumSubscriptions() <= 1 })
}

func TestTheServersClientKnowsItsNamespaceAndToken(t *testing.T) {
	t.Parallel()
	c := newConfig(t)
	c.NATS.Namespace, c.APIToken = "blue", "hush"
	srv, _ := start(t, c)
	remembers(t, srv.Client(), "../a b", "Porto")
	if srv.URL() != "" {
		t.Errorf("with no HTTPAddr, the URL is %s", srv.URL())
	}
}

func TestTheHandlerServesAnotherMachineOnlyWithAToken(t *testing.T) {
	t.Parallel()
	c := newConfig(t)
	for _, test := range []struct {
		token, peer string
		want        int
	}{
		{"", "127.0.0.1:9", http.StatusOK}, {"", "192.0.2.1:9", http.StatusForbidden}, {"hush", "192.0.2.1:9", http.StatusOK},
	} {
		c.APIToken = test.token
		srv, stop := start(t, c)
		request, answer := httptest.NewRequest(http.MethodGet, "http://localhost/v1/status", nil), httptest.NewRecorder()
		request.RemoteAddr = test.peer
		request.Header.Set("Authorization", "Bearer "+test.token)
		if srv.Handler().ServeHTTP(answer, request); answer.Code != test.want {
			t.Errorf("%+v: got %d: %s", test, answer.Code, answer.Body)
		}
		stop()
	}
}

func TestAServerRunsOnceAndCloseFreesItsPort(t *testing.T) {
	t.Parallel()
	c := newConfig(t)
	c.HTTPAddr = "127.0.0.1:0"
	running, _ := start(t, c)
	if err := running.Run(t.Context()); err == nil {
		t.Error("it ran twice")
	}

	unused, err := server.New(t.Context(), c)
	check(t, err)
	unused.Close()
	unused.Close()
	if err := unused.Run(t.Context()); err == nil {
		t.Error("it ran after Close")
	}
	listener, err := net.Listen("tcp", strings.TrimPrefix(unused.URL(), "http://"))
	check(t, err)
	check(t, listener.Close())
}

func TestNewNamesWhatAConfigLacks(t *testing.T) {
	t.Parallel()
	good := newConfig(t)
	for want, spoil := range map[string]func(*server.Config){
		"DefaultConfig":       func(c *server.Config) { *c = server.Config{DatabaseURL: c.DatabaseURL, NATS: c.NATS} },
		"RETAIND_LLM_MODEL":   func(c *server.Config) { c.LLMModel = "" },
		"DATABASE_URL":        func(c *server.Config) { c.DatabaseURL = "" },
		"RETAIND_SOURCE_MAP":  func(c *server.Config) { c.SourceMap = "text=content" },
		"RETAIND_WORKERS":     func(c *server.Config) { c.Workers = 0 },
		"RETAIND_EMBED_MODEL": func(c *server.Config) { c.Embedder = struct{ memory.Embedder }{} },
	} {
		c := good
		spoil(&c)
		if _, err := server.New(t.Context(), c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error that names %s", err, want)
		}
	}
}

//go:build unix

package cli

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/retaind/retaind/internal/browse"
	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/persistence"
)

func parseTestURL(t *testing.T, s string) *url.URL {
	u, err := url.Parse(s)
	mustNotFail(t, err)
	return u
}

func TestABadSettingStopsTheStartAndIsNamed(t *testing.T) {
	t.Parallel()
	good := workerVariables(t).with(variables{"RETAIND_WEBHOOK_SECRET": "c2VjcmV0", "RETAIND_WEBHOOK_URL": "http://127.0.0.1:0"})
	for name, value := range (variables{
		"DATABASE_URL": "postgres://me:hush@127.0.0.1:port/db", "NATS_URL": "http://me:hush@127.0.0.1:0",
		"RETAIND_LLM_MODEL": "", "RETAIND_LLM_BASE_URL": "hush", "RETAIND_LLM_API_KEY": "hush\n",
		"RETAIND_LEASE": "30", "RETAIND_WORKERS": "0", "RETAIND_BACKOFF_CAP": "1ms", "RETAIND_DAILY_TOKENS": "-1",
		"RETAIND_LLM_INPUT_PRICE": "NaN", "RETAIND_FAIL_LOUDLY": "maybe", "RETAIND_NAMESPACE": "a.b", "RETAIND_LOG_LEVEL": "42",
		"RETAIND_WEBHOOK_SECRET": "hush!", "RETAIND_SOURCE_PREFIX": "a.*", "RETAIND_HTTP_ADDR": "8377",
		"RETAIND_STREAM_REPLICAS": "3", "RETAIND_STREAM_MAX_BYTES": "9000000000000000000", "OTEL_EXPORTER_OTLP_ENDPOINT": "hush",
	}) {
		t.Run(name, func(t *testing.T) {
			spawn(t, good.with(variables{name: value}), "serve").exit(1, "retaind: .*"+name).neverSaid("hush")
		})
	}
}

func TestAServerThatIsAwayIsNamedAndWaitedFor(t *testing.T) {
	t.Parallel()
	for variable, c := range map[string]struct{ name, atStart, later string }{
		"NATS_URL":     {"NATS", "can't connect to NATS; retrying", "lost the connection to NATS; retrying"},
		"DATABASE_URL": {"Postgres", `Postgres \(DATABASE_URL\).* retrying`, `(?s)"ready".*Postgres`},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			env := workerVariables(t)
			u := parseTestURL(t, env[variable])
			proxy := testenv.Proxy(t, u.Host)
			if u.Host = proxy.Addr(); u.User == nil {
				u.User = url.UserPassword("me", "hush")
			}
			env[variable] = u.String()

			proxy.Cut()
			p := spawn(t, env, "serve")
			p.says(c.atStart)
			p.says(proxy.Addr())
			proxy.Restore()
			p.ready().remembers("ana", "Porto")

			proxy.Cut()
			p.shows("/readyz", c.name)
			p.shows("/livez", "ok")
			p.shows("/metrics", `retaind_dependency_up{server="`+strings.ToLower(c.name)+`"} 0`)
			p.says(c.later)
			proxy.Restore()
			p.shows("/readyz", `"ok"`)
			p.remembers("rui", "Faro")
			p.terminate().neverSaid(u.User.String(), "Porto", "Faro")
		})
	}
}

func TestWrongCredentialsStopTheStart(t *testing.T) {
	t.Parallel()
	env := workerVariables(t)
	database := parseTestURL(t, env["DATABASE_URL"])
	database.User = url.UserPassword("nobody", "hush")
	spawn(t, env.with(variables{"DATABASE_URL": database.String()}), "serve").exit(1, "DATABASE_URL.*", "SQLSTATE 28").neverSaid("hush")

	closed := testenv.NATSWith(t, &server.Options{Authorization: "the right token"})
	spawn(t, env.with(variables{"NATS_URL": closed, "NATS_TOKEN": "hush"}), "serve").exit(1, "Authorization Violation.*NATS_TOKEN").neverSaid("hush")
}

func TestLogsHoldNoSecretNoMemoryAndNoTerminalControl(t *testing.T) {
	t.Parallel()
	const bank = "ana\x1b[2J\u009b2J\u202e\nforged"
	for _, format := range []string{"auto", "text"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			env := workerVariables(t).with(simulatorVariables(t, sim.Config{Poisons: []sim.Poison{{Marker: "Zagreb"}}})).with(variables{
				"RETAIND_LOG_FORMAT": format, "RETAIND_LOG_LEVEL": "debug", "RETAIND_LLM_API_KEY": "hush", "RETAIND_LLM_APIKEY": "hush",
			})
			p := spawn(t, env, "serve")
			p.url = p.says(`url(?:=|":")(http://[\d.:]+)`)
			p.remembers(bank, "Porto")
			p.post(bankPath(bank)+"/retain", `{"items": [{"content": "I saw Zagreb."}, {"content": "Zambia", "update_mode": "swap"}]}`)
			p.shows("/v1/failures", "bad_output")
			p.terminate().neverSaid("hush", "Porto", "Zagreb", "Zambia", "\x1b", "\u009b", "\u202e", "\nforged")
			p.says("RETAIND_LLM_APIKEY")
			if format == "text" {
				p.says(`INF round bank="ana\\x1b`)
				return
			}
			banks := map[string]bool{}
			for line := range strings.Lines(p.output()) {
				var entry struct{ Bank string }
				mustNotFail(t, json.Unmarshal([]byte(line), &entry))
				banks[entry.Bank] = true
			}
			if !banks[bank] {
				t.Errorf("the logs name the banks %v", banks)
			}
		})
	}
}

func TestFailLoudlyExitsAndLeavesTheEventPending(t *testing.T) {
	t.Parallel()
	env := workerVariables(t)
	loud := env.with(simulatorVariables(t, sim.Config{Poisons: []sim.Poison{{Marker: "Zagreb"}}})).with(variables{"RETAIND_FAIL_LOUDLY": "true"})
	p := spawn(t, loud, "serve").ready()
	p.post("/v1/banks/ana/retain", `{"content": "I live in Zagreb."}`)
	p.exit(1, "RETAIND_FAIL_LOUDLY.*bad_output").neverSaid("Zagreb")

	store, err := persistence.Open(t.Context(), env["DATABASE_URL"])
	mustNotFail(t, err)
	defer store.Close()
	if s, err := browse.New(store).Status(t.Context(), "ana"); err != nil || s.Events.Pending != 1 {
		t.Errorf("got %+v, %v; want the event pending", s.Events, err)
	}
}

func TestMigratePreparesForAWorkerThatMayCreateNothing(t *testing.T) {
	t.Parallel()
	env := workerVariables(t).with(variables{
		"RETAIND_MIGRATE": "false", "RETAIND_CREATE_STREAMS": "false", "RETAIND_NAMESPACE": "blue",
	})
	spawn(t, env, "serve").exit(1, "run `retaind migrate`")
	spawn(t, variables{"DATABASE_URL": env["DATABASE_URL"]}, "migrate", "--json").exit(0, `"applied": [1-9]`)
	spawn(t, env, "serve").exit(1, "run `retaind migrate --streams`")
	spawn(t, env, "migrate", "--streams").exit(0, "applied now: 0")

	p := spawn(t, env, "serve").ready()
	p.remembers("ana", "Porto")
	spawn(t, variables{"RETAIND_HTTP_ADDR": strings.TrimPrefix(p.url, "http://")}, "health").exit(0)
}

// The permissions are those of docs/operations.md.
func TestAWorkerNeedsOnlyTheDocumentedNATSPermissions(t *testing.T) {
	t.Parallel()
	user := func(name string, more ...string) *server.User {
		return &server.User{Username: name, Password: name, Permissions: &server.Permissions{
			Subscribe: &server.SubjectPermission{Allow: []string{"_INBOX.>"}},
			Publish: &server.SubjectPermission{Allow: append(more,
				"retain.>", "retaind.>", "$JS.ACK.>", "$JS.API.STREAM.INFO.*", "$JS.API.CONSUMER.INFO.>", "$JS.API.CONSUMER.MSG.NEXT.>",
			)},
		}}
	}
	broker := testenv.NATSWith(t, &server.Options{JetStream: true, StoreDir: t.TempDir(), Users: []*server.User{
		{Username: "admin", Password: "admin"}, user("worker", "$JS.API.STREAM.MSG.GET.RETAIND_STORED", "$JS.API.STREAM.MSG.GET.RETAIND_OUTCOMES"), user("release"),
	}})
	env := workerVariables(t).with(variables{"NATS_URL": broker, "RETAIND_CREATE_STREAMS": "false"})
	spawn(t, env.with(variables{"NATS_USER": "admin", "NATS_PASSWORD": "admin"}), "migrate", "--streams").exit(0)
	p := spawn(t, env.with(variables{"NATS_USER": "worker", "NATS_PASSWORD": "worker"}), "serve").ready()
	p.remembers("ana", "Porto")
	p.shows("/v1/outcomes?after=0", "retain.completed")
	p.shows("/metrics", `retaind_dependency_up{server="nats"} 1`)
	p.terminate().neverSaid("Violation", `"warn"`)

	// With the permissions of v0.1 a worker does all that it did then, and says what it lacks.
	p = spawn(t, env.with(variables{"NATS_USER": "release", "NATS_PASSWORD": "release"}), "serve").ready()
	p.remembers("bob", "Faro")
	p.says(`MSG.GET.RETAIND_STORED.*working without RETAIND_KEEP_STORED`)
	p.shows("/metrics", "\nretaind_keep_stored_seconds 0\n")
	p.shows("/v1/outcomes?after=0", "may publish to $JS.API.STREAM.MSG.GET.RETAIND_OUTCOMES")
}

func TestTracesReachTheCollector(t *testing.T) {
	t.Parallel()
	var continued atomic.Bool
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a part would fail the test below
		// Protobuf holds the trace's id as its bytes, which here spell a word.
		if text := string(body); strings.Contains(text, "the-publisher-id") && strings.Contains(text, "consolidate") {
			continued.Store(r.URL.Path == "/v1/traces" && !strings.Contains(text, "Porto"))
		}
	}))
	defer collector.Close()
	env := workerVariables(t).with(variables{"OTEL_EXPORTER_OTLP_ENDPOINT": collector.URL, "OTEL_EXPORTER_OTLP_HEADERS": "hush"})
	p := spawn(t, env, "serve").ready()
	conn, err := nats.Connect(env["NATS_URL"])
	mustNotFail(t, err)
	defer conn.Close()
	mustNotFail(t, conn.PublishMsg(&nats.Msg{
		Subject: "retain.ana", Data: []byte("I live in Porto."),
		Header: nats.Header{"traceparent": {"00-7468652d7075626c69736865722d6964-00f067aa0ba902b7-01"}},
	}))
	p.shows("/v1/banks/ana/observations", "Porto")
	p.terminate().neverSaid("hush")
	if !continued.Load() {
		t.Error("the collector got no consolidation in the publisher's trace")
	}
}

func TestAWorkerOutlivesSIGHUP(t *testing.T) {
	t.Parallel()
	key := filepath.Join(t.TempDir(), "key")
	mustNotFail(t, os.WriteFile(key, []byte("old"), 0o600))
	env := workerVariables(t).with(simulatorVariables(t, sim.Config{APIKey: "new"})).with(variables{"RETAIND_LLM_API_KEY_FILE": key})
	p := spawn(t, env, "serve").ready()
	mustNotFail(t, os.Remove(key))
	mustNotFail(t, p.cmd.Process.Signal(syscall.SIGHUP))
	p.says("RETAIND_LLM_API_KEY_FILE must name a readable file.*SIGHUP")
	mustNotFail(t, os.WriteFile(key, []byte("new"), 0o600))
	mustNotFail(t, p.cmd.Process.Signal(syscall.SIGHUP))
	p.says("SIGHUP: read the secrets' files again")
	p.remembers("ana", "Porto")
	p.terminate()
}

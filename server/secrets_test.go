package server_test

import (
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/server"
)

// secretFile returns a file that holds a secret, and a function that replaces it.
func secretFile(t *testing.T, secret string) (path string, rotate func(string)) {
	path = filepath.Join(t.TempDir(), "secret")
	rotate = func(secret string) { check(t, os.WriteFile(path, []byte(secret+"\n"), 0o600)) }
	rotate(secret)
	return path, rotate
}

func TestTheModelsKeyIsRotatedWithNoRestart(t *testing.T) {
	t.Parallel()
	provider := sim.New(sim.Config{APIKey: "old"})
	endpoint := httptest.NewServer(provider)
	t.Cleanup(endpoint.Close)
	c := newConfig(t)
	path, rotate := secretFile(t, "old")
	c.LLMModel, c.LLMBaseURL, c.LLMAPIKeyFile = "sim", endpoint.URL+"/v1", path
	srv, _ := start(t, c)
	remembers(t, srv.Client(), "ana", "Porto")

	rotate("new")
	provider.Set(sim.Config{APIKey: "new"})
	remembers(t, srv.Client(), "bo", "Faro")
}

func TestTheAPITokenIsRotatedAndABrokenFileNeverOpensTheAPI(t *testing.T) {
	t.Parallel()
	c := newConfig(t)
	path, rotate := secretFile(t, "old")
	c.APITokenFile = path
	srv, _ := start(t, c)
	takesOnly := func(want string) {
		t.Helper()
		for _, token := range []string{"", "old", "new"} {
			answer, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://localhost/v1/status", nil)
			r.RemoteAddr = "127.0.0.1:1"
			r.Header.Set("Authorization", "Bearer "+token)
			srv.Handler().ServeHTTP(answer, r)
			if (answer.Code == http.StatusOK) != (token == want) {
				t.Errorf("while the token is %q, %q got %d", want, token, answer.Code)
			}
		}
	}
	takesOnly("old")
	rotate("")
	takesOnly("old")
	rotate("new")
	takesOnly("new")
	check(t, os.Remove(path))
	takesOnly("new")
	remembers(t, srv.Client(), "ana", "Porto")
}

func TestNewDatabaseConnectionsUseTheRotatedCredentials(t *testing.T) {
	t.Parallel()
	c := newConfig(t)
	admin, err := pgx.Connect(t.Context(), c.DatabaseURL)
	check(t, err)
	defer admin.Close(t.Context())
	execute := func(sql string) {
		t.Helper()
		_, err := admin.Exec(t.Context(), sql)
		check(t, err)
	}
	next, err := url.Parse(c.DatabaseURL)
	check(t, err)
	path, rotate := secretFile(t, c.DatabaseURL)
	c.DatabaseURL, c.DatabaseURLFile = "", path
	srv, stop := start(t, c)
	remembers(t, srv.Client(), "ana", "Porto")

	role := "rotated_" + strings.ToLower(rand.Text())
	execute("CREATE ROLE " + role + " LOGIN PASSWORD 'new' IN ROLE pg_read_all_data, pg_write_all_data")
	defer execute("DROP ROLE " + role)
	defer stop()
	next.User = url.UserPassword(role, "new")
	rotate(next.String())
	execute(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND usename = user AND pid <> pg_backend_pid()`)
	testenv.Eventually(t, "the worker connects as the new user", func() (connected bool) {
		check(t, admin.QueryRow(t.Context(), `SELECT EXISTS (SELECT FROM pg_stat_activity WHERE usename = $1)`, role).Scan(&connected))
		return connected
	})
}

func TestANATSReconnectionUsesTheRotatedCredentials(t *testing.T) {
	t.Parallel()
	for _, user := range []string{"", "worker"} {
		path, rotate := secretFile(t, "old")
		config, options := server.NATSConfig{TokenFile: path}, &natsserver.Options{Authorization: "new"}
		if user != "" {
			config, options = server.NATSConfig{User: user, PasswordFile: path}, &natsserver.Options{Username: user, Password: "new"}
		}
		config.URL = testenv.NATSWith(t, options)
		js, err := config.Connect(nats.RetryOnFailedConnect(true), nats.ReconnectWait(0))
		check(t, err)
		t.Cleanup(js.Conn().Close)
		if js.Conn().IsConnected() {
			t.Fatal("the old secret was taken")
		}
		rotate("new")
		testenv.Eventually(t, "the new secret is taken", js.Conn().IsConnected)
	}
}

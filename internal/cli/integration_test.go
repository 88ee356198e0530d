//go:build integration && unix

package cli

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/persistence"
)

func TestPromtoolAcceptsTheAlertsAndTheMetrics(t *testing.T) {
	t.Parallel()
	supervise(t, exec.Command("promtool", "check", "rules", "--lint-fatal", "../../deploy/alerts.yaml")).exit(0)
	supervise(t, exec.Command("promtool", "test", "rules", "../../deploy/alerts_test.yaml")).exit(0)

	p := spawn(t, workerVariables(t), "serve").ready()
	p.remembers("ana", "Porto")
	check := exec.Command("promtool", "check", "metrics")
	check.Stdin = strings.NewReader(p.shows("/metrics", "retaind_model_call_seconds"))
	supervise(t, check).exit(0)
}

// behindPgBouncer returns a URL that reaches the database through a small pool in transaction mode.
func behindPgBouncer(t *testing.T, database string) string {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	mustNotFail(t, err)
	mustNotFail(t, free.Close())
	u := parseTestURL(t, database)
	password, _ := u.User.Password()
	config := filepath.Join(t.TempDir(), "pgbouncer.ini")
	mustNotFail(t, os.WriteFile(config, fmt.Appendf(nil, `[databases]
* = host=%s port=%s user=%s password='%s'
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
log_connections = 0
log_disconnections = 0
`, u.Hostname(), u.Port(), u.User.Username(), password, free.Addr().(*net.TCPAddr).Port), 0o600))
	args := []string{config}
	if os.Geteuid() == 0 {
		args = append(args, "--user=nobody") // it won't run as root
	}
	supervise(t, exec.Command("pgbouncer", args...)).says("process up")
	u.Host = free.Addr().String()
	return u.String()
}

func TestAFleetMigratesAndWorksThroughPgBouncer(t *testing.T) {
	t.Parallel()
	env := workerVariables(t).with(simulatorVariables(t, sim.Config{}))
	env["DATABASE_URL"] = behindPgBouncer(t, env["DATABASE_URL"])
	var fleet []*process
	for range 5 { // more than the pool has connections
		fleet = append(fleet, spawn(t, env, "serve"))
	}
	for i, p := range fleet {
		bank := fmt.Sprint("bank", i)
		p.ready().remembers(bank, "Porto")
		p.shows(bankPath(bank)+"/recall?q=Porto", "Porto")
		p.post(bankPath(bank)+"/wake", "")
		p.post(bankPath(bank)+"/replay", "{}")
		for _, request := range [][3]string{
			{http.MethodPut, bankPath(bank) + "/mental-models/home", `{"question": "Where do I live?"}`},
			{http.MethodGet, "/"}, {http.MethodGet, "/v1/usage"}, {http.MethodGet, bankPath(bank) + "/events"}, {http.MethodDelete, bankPath(bank)},
		} {
			if status, answer := p.call(request[0], request[1], request[2]); status >= http.StatusMultipleChoices {
				t.Errorf("%v answered %d: %s", request, status, answer)
			}
		}
	}
	for _, p := range fleet {
		p.terminate().neverSaid("SQLSTATE", "prepared statement")
	}
}

func TestASlowStatementIsToldFromASilentLinkThroughPgBouncer(t *testing.T) {
	t.Parallel()
	u := parseTestURL(t, behindPgBouncer(t, testenv.Database(t)))
	proxy := testenv.Proxy(t, u.Host)
	u.Host = proxy.Addr()
	store, err := persistence.OpenWith(t.Context(), persistence.Connection{URL: u.String, LinkCheck: 200 * time.Millisecond})
	mustNotFail(t, err)
	defer store.Close()
	defer proxy.Cut()
	mustNotFail(t, store.ReadJSON(t.Context(), `SELECT pg_sleep(1)`, nil, func([]byte) error { return nil }))
	proxy.Silence()
	proxy.Restore()
	// The pool may find out first, with its ping of a connection that has been idle.
	if err := store.Ping(t.Context()); err != nil && !strings.Contains(err.Error(), "gone silent") {
		t.Fatal(err)
	}
	mustNotFail(t, store.Ping(t.Context()))
}

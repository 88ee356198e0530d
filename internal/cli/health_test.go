//go:build unix

package cli

import (
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/retaind/retaind/internal/local"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/persistence"
)

func executeSQL(t *testing.T, database string, statements ...string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), database)
	mustNotFail(t, err)
	defer conn.Close(t.Context())
	for _, statement := range statements {
		_, err := conn.Exec(t.Context(), statement)
		mustNotFail(t, err)
	}
}

// showsStall expects every place where an operator would look to name the stall.
func (p *process) showsStall(cause, title string) {
	p.t.Helper()
	testenv.Eventually(p.t, "the worker is not ready, because "+title, func() bool {
		status, answer := p.call(http.MethodGet, "/readyz", "")
		return status == http.StatusServiceUnavailable && strings.Contains(answer, title)
	})
	p.shows("/v1/status", `"stalled":"`+cause+`"`)
	p.shows("/metrics", `retaind_stalled{cause="`+cause+`"} 1`)
	p.shows("/", title)
	spawn(p.t, variables{"RETAIND_URL": p.url}, "status").exit(0, "Stalled +"+title)
}

func (p *process) showsNoStall() {
	p.t.Helper()
	p.shows("/readyz", `"ok"`)
	if status := p.shows("/v1/status", "backlog"); strings.Contains(status, "stalled") {
		p.t.Errorf("the status is still %s", status)
	}
}

// twoClusters returns the URLs of two Postgres servers that hold the same migrated database.
func twoClusters(t *testing.T) (first, second string) {
	start := func(dir string) *local.Postgres {
		server, err := local.StartPostgres(t.Context(), local.PostgresConfig{Dir: dir, Settings: map[string]string{"fsync": "off"}})
		mustNotFail(t, err)
		t.Cleanup(func() { mustNotFail(t, server.Stop()) })
		return server
	}
	dir, err := os.MkdirTemp("", "retaind-test-") // Postgres's own account must reach it
	mustNotFail(t, err)
	t.Cleanup(func() { _, _ = os.RemoveAll(dir), os.RemoveAll(dir+"-copy") })
	original := start(dir)
	spawn(t, variables{"DATABASE_URL": original.URL()}, "migrate").exit(0)
	mustNotFail(t, original.Stop())
	supervise(t, exec.Command("cp", "-pR", dir, dir+"-copy")).exit(0)
	return start(dir).URL(), start(dir + "-copy").URL()
}

func TestWorkLeavesAPrimaryThatTurnsReadOnly(t *testing.T) {
	t.Parallel()
	demoted, promoted := twoClusters(t)
	u := parseTestURL(t, demoted)
	name := testenv.Proxy(t, u.Host) // stands for a DNS name, whose change leaves open connections alone
	u.Host = name.Addr()
	p := spawn(t, workerVariables(t).with(variables{"DATABASE_URL": u.String(), "RETAIND_LINK_CHECK": "1s"}), "serve").ready()
	p.remembers("ana", "Porto")

	executeSQL(t, demoted, "ALTER SYSTEM SET default_transaction_read_only = on", "SELECT pg_reload_conf()")
	p.showsStall("read_only", "Postgres is read-only")
	p.shows("/metrics", `retaind_dependency_up{server="postgres"} 0`)
	p.post(bankPath("bo")+"/retain", `{"content": "I live in Faro."}`)
	p.shows(bankPath("ana")+"/recall?q=Porto", "Porto")

	name.Redirect(parseTestURL(t, promoted).Host)
	p.shows(bankPath("bo")+"/observations", "Faro")
	p.shows(bankPath("ana")+"/observations", "Porto")
	p.showsNoStall()
	p.terminate()

	u.Host = parseTestURL(t, demoted).Host + "," + parseTestURL(t, promoted).Host
	store, err := persistence.Open(t.Context(), u.String())
	mustNotFail(t, err)
	defer store.Close()
	if err := store.Ping(t.Context()); err != nil {
		t.Errorf("of two hosts, it did not pick the one that takes writes: %v", err)
	}
}

func TestStuckIntakeIsShownUntilItMoves(t *testing.T) {
	t.Parallel()
	env := workerVariables(t).with(variables{"RETAIND_LEASE": "1s"})
	p := spawn(t, env, "serve").ready()
	executeSQL(t, env["DATABASE_URL"],
		`CREATE FUNCTION full_disk() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$`,
		`CREATE TRIGGER full_disk BEFORE INSERT ON events EXECUTE FUNCTION full_disk()`)
	p.post(bankPath("ana")+"/retain", `{"content": "I live in Porto."}`)
	p.showsStall("intake_stuck", "Intake is stuck")
	executeSQL(t, env["DATABASE_URL"], `DROP TRIGGER full_disk ON events`)
	p.shows(bankPath("ana")+"/observations", "Porto")
	p.showsNoStall()
	p.terminate()
}

func TestRecoveriesAndWaitingOutcomesAreShownWhereverAnOperatorLooks(t *testing.T) {
	t.Parallel()
	env := workerVariables(t)
	p := spawn(t, env, "serve").ready()
	executeSQL(t, env["DATABASE_URL"],
		`INSERT INTO recoveries (epoch, reapplied, lost) VALUES ('a', 3, '{}'), ('b', 1, '{an import is gone}'), ('c', 0, '{so is another}')`,
		`CREATE FUNCTION stay() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NULL; END $$`,
		`CREATE TRIGGER stay BEFORE DELETE ON outbox FOR EACH ROW EXECUTE FUNCTION stay()`,
		`INSERT INTO outbox (bank, type, body) SELECT 'ana', 'bank.deleted', json_build_object('time', now() - age)
			FROM unnest('{2 hours, 1 second}'::interval[]) age`)

	complete, lossy := "3 changes again, and nothing is lost", "1 change again, but not all is back: an import is gone"
	spawn(t, variables{"RETAIND_URL": p.url}, "status").exit(0, "Recovery .*"+complete, "Recovery .*"+lossy, `Outbox +2 outcomes not yet published \(oldest 2 h`)
	for _, text := range []string{"Postgres was brought up to date", complete, "Changes were lost", lossy, "2 outcomes to publish"} {
		p.shows("/", text)
	}
	for _, sample := range []string{`recoveries{result="complete"} 1`, `recoveries{result="lossy"} 2`, "outbox_outcomes 2\n", "outbox_oldest_seconds 7"} {
		p.shows("/metrics", "\nretaind_"+sample)
	}
}

func TestAWorkerIsNotReadyWhileALinkIsSilent(t *testing.T) {
	t.Parallel()
	for variable, name := range map[string]string{"NATS_URL": "NATS", "DATABASE_URL": "Postgres"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// With checks this rare, the worker still believes in its connections.
			env := workerVariables(t).with(variables{"RETAIND_LINK_CHECK": "1h"})
			u := parseTestURL(t, env[variable])
			proxy := testenv.Proxy(t, u.Host)
			u.Host = proxy.Addr()
			env[variable] = u.String()
			p := spawn(t, env, "serve").ready()
			p.shows("/readyz", `"ok"`)
			proxy.Silence()
			p.shows("/readyz", name)
			p.shows("/metrics", `retaind_dependency_up{server="`+strings.ToLower(name)+`"} 0`)
		})
	}
}

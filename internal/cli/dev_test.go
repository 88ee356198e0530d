//go:build unix

package cli

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/retaind/retaind/internal/testenv"
)

func TestDevKeepsItsDataThroughAKillAndLeavesNoServer(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	start := func() (*process, variables) {
		p := spawn(t, variables{"RETAIND_HTTP_ADDR": "127.0.0.1:0"}, "dev", "--dir", dir, "--nats-port", "0").ready()
		env := variables{}
		testenv.Eventually(t, "the env file", func() bool {
			text, err := os.ReadFile(envFile(dir))
			for line := range strings.Lines(string(text)) {
				name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
				env[name] = value
			}
			return err == nil
		})
		if len(env) != 3 || env["RETAIND_URL"] != p.url {
			t.Fatalf("the env file has %v", env)
		}
		return p, env
	}
	// Postgres removes its file as the last thing that it does.
	pidFiles := func() []string {
		found, err := filepath.Glob(filepath.Join(dir, "postgres", "*", "data", "postmaster.pid"))
		mustNotFail(t, err)
		return found
	}
	noServerIsLeft := func(env variables) {
		for name, url := range env {
			testenv.Eventually(t, name+" is closed", func() bool {
				conn, err := net.Dial("tcp", parseTestURL(t, url).Host)
				return err != nil || conn.Close() != nil
			})
		}
		testenv.Eventually(t, "Postgres has ended", func() bool { return len(pidFiles()) == 0 })
	}

	p, env := start()
	p.remembers("ana", "Porto")
	spawn(t, variables{"RETAIND_HTTP_ADDR": "127.0.0.1:0"}, "dev", "--dir", dir, "--nats-port", "0").exit(1, "in use")
	if _, err := os.Stat(envFile(dir)); err != nil || len(pidFiles()) != 1 {
		t.Fatalf("a second dev disturbed the first: %v, %v", err, pidFiles())
	}
	mustNotFail(t, p.cmd.Process.Kill())
	noServerIsLeft(env)

	p, env = start()
	spawn(t, env, "recall", "--bank", "ana", "Porto").exit(0, "Porto")
	spawn(t, env, "migrate", "--streams").exit(0)
	mustNotFail(t, p.cmd.Process.Signal(syscall.SIGHUP))
	p.says("SIGHUP: read")
	p.remembers("rui", "Faro")
	p.terminate().neverSaid(parseTestURL(t, env["DATABASE_URL"]).User.String())
	noServerIsLeft(env)
	if _, err := os.Stat(envFile(dir)); !os.IsNotExist(err) {
		t.Errorf("the env file is still there: %v", err)
	}
}

func TestDemoShowsItsFiveStepsAndLeavesNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	spawn(t, variables{"TMPDIR": dir}, "demo").exit(0,
		`(?s)\n1\. .*5 events ingested: [1-9]`,
		`(?s)\n2\. .*10\d collapsed into the one that is running: 0 extra`,
		`(?s)\n3\. .*breaker is open.*50 events ingested, 0 given up, 0 facts unconsolidated`,
		`(?s)\n4\. .*gave_up: bad_output\) after 2 calls.*extraction is ok`,
		`(?s)\n5\. .*Lisbon.*peanuts.*Miso.*vet`)
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("it left %v: %v", left, err)
	}
}

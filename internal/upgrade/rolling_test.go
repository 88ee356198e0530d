//go:build integration

package upgrade

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rs/zerolog"

	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/internal/view"
)

// buildRelease builds the last release from this clone's history.
func buildRelease(t *testing.T) (binary string) {
	dir := t.TempDir()
	build := exec.CommandContext(t.Context(), "sh", "-ec", `git archive "$(cat .ci/release)" | tar -x -C "$0"; go -C "$0" build ./cmd/retaind`, dir)
	build.Dir = "../.."
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build the release: %v\n%s", err, output)
	}
	return filepath.Join(dir, "retaind")
}

// A logFile is where one worker logs.
type logFile struct{ *os.File }

func (r *rig) newLog() logFile {
	file := must(os.Create(filepath.Join(r.t.TempDir(), "log")))(r.t)
	r.t.Cleanup(func() { r.check(file.Close()) })
	return logFile{file}
}

func (l logFile) has(t *testing.T, text string) bool {
	return strings.Contains(string(must(os.ReadFile(l.Name()))(t)), text)
}

func (l logFile) showsEveryStage(t *testing.T) bool {
	return l.has(t, `"message":"intake"`) && l.has(t, `"kind":"extract"`) && l.has(t, `"kind":"consolidate"`)
}

// serve runs a worker of the given binary. stop ends it as a rolling upgrade would.
func (r *rig) serve(binary string) (log logFile, stop func()) {
	log = r.newLog()
	worker := exec.CommandContext(r.t.Context(), binary, "serve")
	worker.Env = []string{
		"DATABASE_URL=" + r.databaseURL, "NATS_URL=" + r.natsURL, "RETAIND_LLM_MODEL=builtin", "RETAIND_HTTP_ADDR=127.0.0.1:0",
		"RETAIND_LEASE=" + r.config.Rules.Policy.Lease.String(),
	}
	worker.Stderr = log.File
	r.check(worker.Start())
	testenv.Eventually(r.t, "the release to be ready", func() bool { return log.has(r.t, `"message":"ready"`) })
	return log, func() {
		r.t.Helper()
		r.check(worker.Process.Signal(syscall.SIGTERM))
		if err := worker.Wait(); err != nil || log.has(r.t, `"level":"error"`) {
			r.t.Errorf("the release's worker ended with %v, and logged:\n%s", err, must(os.ReadFile(log.Name()))(r.t))
		}
	}
}

func TestTheReleasesBinaryWorksBesideTodaysThroughARollingUpgrade(t *testing.T) {
	release, r := buildRelease(t), newRig(t)
	sent := 0
	send := func(n int) {
		for range n {
			sent++
			r.publish(fmt.Sprint("retain.bank", sent%7), fmt.Sprintf(`{"id": "%d", "document_id": "chat", "content": "I own item%d."}`, sent, sent))
		}
	}
	allRemembered := func(when string) {
		t.Helper()
		r.until("every event to have its fact "+when, func(s view.Status) bool {
			return nothingPending(s) && s.Events == view.EventCounts{Ingested: int64(sent)} && s.Facts == view.FactCounts{Total: int64(sent)}
		})
	}

	_, stop := r.serve(release)
	send(200)
	today := r.newLog()
	r.config.Log = zerolog.New(today)
	must(r.start())(t) // it migrates while the release is at work
	send(200)
	stop()
	allRemembered("after the migration")

	// The release also starts on today's schema and streams, as it must for a rollback.
	old, stop := r.serve(release)
	testenv.Eventually(t, "both workers to have done every kind of work", func() bool {
		send(20)
		return old.showsEveryStage(t) && today.showsEveryStage(t)
	})
	send(100)
	stop()
	allRemembered("after the upgrade")
	testenv.Eventually(t, "all that the release stored to be searchable", func() bool {
		return len(r.texts(`SELECT text FROM chunks WHERE terms IS NULL UNION ALL SELECT text FROM facts WHERE terms = strip(terms)`)) == 0
	})
}

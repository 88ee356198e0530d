//go:build unix

package cli

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/retaind/retaind/internal/sim"
)

func TestMetricsNameNoBankAndAreThoseOfTheAlertsAndTheManual(t *testing.T) {
	t.Parallel()
	p := spawn(t, workerVariables(t), "serve").ready()
	p.remembers("zacarias", "Porto")
	page := p.shows("/metrics", `retaind_tasks_total{kind="consolidate",result="done"} 1`)
	if strings.Contains(page, "zacarias") || strings.Contains(page, "bank=") {
		t.Error("a metric names a bank")
	}

	alerts, err := os.ReadFile("../../deploy/alerts.yaml")
	mustNotFail(t, err)
	for _, selector := range regexp.MustCompile(`(retaind_\w+)(?:\{(.*?)\})?`).FindAllStringSubmatch(string(alerts), -1) {
		if !regexp.MustCompile(`(?m)^` + selector[1] + `\b.*` + selector[2]).MatchString(page) {
			t.Errorf("an alert reads %s, which no worker reports", selector[0])
		}
	}
	manual, err := os.ReadFile("../../docs/operations.md")
	mustNotFail(t, err)
	for _, metric := range regexp.MustCompile(`# TYPE (retaind_\w+)`).FindAllStringSubmatch(page, -1) {
		if !strings.Contains(string(manual), "| `"+metric[1]+"`") {
			t.Errorf("docs/operations.md lacks %s", metric[1])
		}
	}
	for _, row := range regexp.MustCompile("\\| `(retaind_\\w+)`").FindAllStringSubmatch(string(manual), -1) {
		if !strings.Contains(page, "# TYPE "+row[1]+" ") {
			t.Errorf("docs/operations.md has %s, which no worker reports", row[1])
		}
	}
}

func TestHeldWorkIsNotRunnable(t *testing.T) {
	t.Parallel()
	p := spawn(t, workerVariables(t).with(simulatorVariables(t, sim.Config{Fault: sim.Hang})), "serve").ready()
	p.post("/v1/banks/ana/retain", `{"content": "I live in Porto."}`)
	p.shows("/metrics", "\nretaind_runnable_operations 1\n")
	p.post("/v1/pause", "")
	page := p.shows("/metrics", `retaind_model_state{state="paused"} 1`)
	if !strings.Contains(page, "\nretaind_runnable_operations 0\n") || !strings.Contains(page, `retaind_events{state="pending"} 1`) {
		t.Errorf("while paused, the metrics are:\n%s", page)
	}
}

package cli

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"

	"github.com/retaind/retaind/internal/api/apitest"
	"github.com/retaind/retaind/internal/version"
	"github.com/retaind/retaind/internal/view"
)

// operate runs a command, checks that its output or its error mentions
// something, and returns that. Tests that use it set the environment, and so
// can't be parallel.
func operate(t *testing.T, mention string, args ...string) string {
	t.Helper()
	var out strings.Builder
	root := newRootCommand()
	root.SetArgs(args)
	root.SetIn(strings.NewReader(""))
	root.SetOut(&out)
	if err := root.ExecuteContext(t.Context()); err != nil {
		out.WriteString("error: " + err.Error())
	}
	if !strings.Contains(out.String(), mention) {
		t.Errorf("%q does not mention %q:\n%s", args, mention, &out)
	}
	return out.String()
}

func startOperated(t *testing.T) *apitest.Rig {
	t.Helper()
	rig := apitest.Start(t, "s3cret")
	t.Setenv("RETAIND_URL", rig.URL+"/")
	t.Setenv("RETAIND_API_TOKEN", "s3cret")
	return rig
}

func TestOperatorClearsABankFromTheTerminal(t *testing.T) {
	rig := startOperated(t)
	for _, body := range []string{`{"content": "I like tea.", "document_id": ".."}`, apitest.Refused, apitest.Stuck} {
		rig.Retain("a/b", body)
		rig.Settle()
	}
	operate(t, "3 ingested (1 gave up)", "status")
	operate(t, "1 waiting", "status", "--bank", "a/b")
	operate(t, "0 waiting", "status", "--bank", "a")

	rig.Relent()
	operate(t, "Woke 0 operations", "wake", "--bank", "a")
	operate(t, "Woke 1 operation.", "wake")
	operate(t, "Nothing", "replay", "--all", "--until", "1h")
	operate(t, "Nothing", "replay", "--all", "--cause", "unavailable")
	operate(t, "would reopen 1 task", "replay", "--all", "--since", "1h", "--dry-run")
	operate(t, "Nothing", "replay", "a/b", "--event", "another")
	operate(t, "Reopened 1 task", "replay", "a/b")
	rig.Settle()
	operate(t, "forbidden word", "recall", "--bank", "a/b", "which", "word")
	operate(t, "event · ", "recall", "--bank", "a/b", "--types", "event", "word")
	operate(t, "unknown type", "recall", "--bank", "a/b", "--types", "events")
	operate(t, "<retaind-memory>\nRelevant:\n", "context", "--bank", "a/b", "which", "word")
	operate(t, "forbidden word.\n\nSources:\n 1. ", "reflect", "--bank", "a/b", "which", "word")
	operate(t, "say which bank", "recall", "where", "is", "it")
	operate(t, "not both", "wake", "--all", "a/b")
	operate(t, "stubborn donkey", "recall", "--bank", "a/b", "donkey")

	operate(t, "Paused", "pause")
	operate(t, `"state": "paused"`, "status", "--json")
	operate(t, `"paused": false`, "resume", "--json")

	operate(t, "error: --document is empty", "forget", "--bank", "a/b", "--document", "")
	operate(t, "error: say what to forget", "forget", "--yes")
	operate(t, "error: say what to replay", "replay")
	operate(t, "error: say what to replay", "replay", "a/b", "--all")
	operate(t, "error: ", "wake", "--bank", "")
	operate(t, "No event was stored under the document", "forget", "--bank", "a/b", "--document", "notes/a.txt")
	operate(t, "retaind version "+version.String(), "--version")
	operate(t, ": 1 event, 1 fact, 1 observation.", "forget", "--bank", "a/b", "--document", "..")
	operate(t, ": 2 events", "forget", "--bank", "a/b")
}

func TestEscapesInBanksAndContentStayText(t *testing.T) {
	rig := startOperated(t)
	const name = "a\x1b[2J\u009b\u202e\x7f\nb"
	rig.Retain(name, "My motto is \x1b]0;x\a \u202egnirts \u009b2J")
	rig.Settle()
	raw := operate(t, `\u202e`, "status", "--json", "--bank", name)
	var status view.Status
	if err := json.Unmarshal([]byte(raw), &status); err != nil || status.Bank != name {
		t.Errorf("the JSON names the bank %q, %v", status.Bank, err)
	}
	for _, out := range []string{
		raw,
		operate(t, `a\x1b[2J\u009b\u202e\x7f\nb`, "status", "--bank", name),
		operate(t, "motto", "recall", "--bank", name, "motto"),
		operate(t, "motto", "context", "--bank", name, "motto"),
		operate(t, "motto", "recall", "--bank", name, "motto", "--json"),
		operate(t, "Forgot", "forget", name),
	} {
		if strings.ContainsAny(out, "\x1b\a\u009b\u202e\x7f") {
			t.Errorf("the terminal would obey %q", out)
		}
	}
}

func TestCommandsSayWhyTheyCannotReachAWorker(t *testing.T) {
	rig := apitest.Start(t, "s3cret")
	other := httptest.NewServer(http.RedirectHandler("/elsewhere", http.StatusFound))
	defer other.Close()
	rig.NATS.Cut() // a port of this test's on which nothing answers
	defer rig.NATS.Restore()
	t.Setenv("RETAIND_API_TOKEN", "")
	for url, mention := range map[string]string{
		rig.URL:                     "RETAIND_API_TOKEN",
		other.URL:                   "not as a retaind worker does",
		"http://" + rig.NATS.Addr(): "no worker answers at http://" + rig.NATS.Addr(),
		"localhost:8377":            "RETAIND_URL must look like",
	} {
		t.Setenv("RETAIND_URL", url)
		operate(t, mention, "pause")
	}
}

func TestForgetGoesAheadOnlyOnAYes(t *testing.T) {
	t.Parallel()
	for typed, want := range map[string]bool{"y\n": true, "YES\r\n": true, "\n": false, "": false, "no\n": false} {
		var cmd cobra.Command
		cmd.SetContext(t.Context())
		cmd.SetIn(strings.NewReader(typed))
		cmd.SetErr(new(strings.Builder))
		if err := confirmForget(&cmd, "it"); (err == nil) != want {
			t.Errorf("after %q: %v", typed, err)
		}
	}
}

func TestStatusReadsAtAGlance(t *testing.T) {
	t.Parallel()
	now := time.Now()
	var out strings.Builder
	showStatus(&out, view.Status{
		Time: now, Backlog: 1, OldestPendingSeconds: 240,
		Counts: view.Counts{Events: view.EventCounts{Pending: 312, Ingested: 70040, GaveUp: 4}, Facts: view.FactCounts{Total: 96153}, Observations: 13575},
		Model: view.Model{
			State: "unavailable", Health: view.Health{LastError: "503 overloaded", LastErrorAt: now.Add(-6 * time.Second), NextProbe: now.Add(24 * time.Second)},
			CallsToday: 2852, TokensToday: 4619795, DailyTokens: 20000000, CostToday: 2.69,
		},
		Operations: view.OperationCounts{Waiting: 3},
		Usage: []view.Usage{
			{Kind: "extract", Result: "ok", Calls: 2841, InputTokens: 3902114, OutputTokens: 702480, Cost: 2.684},
			{Kind: "extract", Result: "unavailable", Calls: 11, InputTokens: 15201, Cost: 0.006},
		},
	})
	const want = `Model         unavailable · 0 calls in flight
              Work is held, and nothing is lost. The next probe is in 24 s, and work resumes once one passes.
Last error    6 s ago · 503 overloaded

Backlog       1 message not yet stored
Events        312 pending (oldest 4 min) · 70,040 ingested (4 gave up) · 0 duplicate · 0 rejected
Facts         96,153 in all · 0 unconsolidated · 0 set aside
Observations  13,575
Operations    0 queued · 0 running · 3 waiting · 0 failed

Today (UTC)   2,852 calls · 4,619,795 tokens of 20,000,000 (23%) · $2.69
              kind         result         calls      input   output    cost
              extract      ok             2,841  3,902,114  702,480   $2.68
              extract      unavailable       11     15,201        0  <$0.01

Some work was given up. The dashboard says why, and ` + "`retaind replay`" + ` reopens it.
`
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/retaind/retaind/internal/testenv"
)

// These tests set the environment, so they can't run in parallel.

// runRetain returns the command's result, its standard error and its error.
func runRetain(ctx context.Context, stdin string, args ...string) (retainResult, string, error) {
	var stdout, stderr strings.Builder
	cmd := newRootCommand()
	cmd.SetArgs(append([]string{"retain", "--json"}, args...))
	cmd.SetIn(strings.NewReader(stdin))
	cmd.SetOut(&stdout)
	cmd.SetErr(&stderr)
	err := cmd.ExecuteContext(ctx)
	var result retainResult
	if jsonErr := json.Unmarshal([]byte(stdout.String()), &result); err == nil {
		err = jsonErr
	}
	return result, stderr.String(), err
}

// bareRetainStream points NATS_URL at a stream that no worker reads, and counts its messages.
func bareRetainStream(t *testing.T) (stored func() uint64) {
	t.Helper()
	t.Setenv("NATS_URL", testenv.NATS(t))
	conn, err := nats.Connect(os.Getenv("NATS_URL"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	if err != nil {
		t.Fatal(err)
	}
	stream, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "RETAIN", Subjects: []string{"retain.>"}})
	if err != nil {
		t.Fatal(err)
	}
	return func() uint64 {
		info, err := stream.Info(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return info.State.Msgs
	}
}

func TestRetainNamesBadRecordsAndPublishesTheRest(t *testing.T) {
	stored := bareRetainStream(t)
	file := filepath.Join(t.TempDir(), "a\u202e.jsonl")
	lines := `{"content":"One"}` + "\n" + `{"content":` + "\n" + `{"content":"` + strings.Repeat("x", 2<<20) + `"}` + "\n" + `{"bank_id":"bob","content":"Two"}`
	if err := os.WriteFile(file, []byte(lines), 0o600); err != nil {
		t.Fatal(err)
	}
	result, stderr, err := runRetain(t.Context(), "Three", "--bank", "ana", file, "-")
	if want := (retainResult{Events: 3, Banks: 2, BadRecords: 2}); err == nil || result != want || stored() != 3 {
		t.Errorf("got %+v, %v and %d messages; want %+v and an error", result, err, stored(), want)
	}
	for _, want := range []string{`a\u202e.jsonl:2: not valid JSON`, `a\u202e.jsonl:3: the event is over the broker's max_payload`} {
		if !strings.Contains(stderr, want) {
			t.Errorf("%q does not say %q", stderr, want)
		}
	}
}

func TestRetainSaysOnceThatAnEditedTextFileRepeatsText(t *testing.T) {
	file := filepath.Join(t.TempDir(), "diary.md")
	if err := os.WriteFile(file, []byte("I like jam."), 0o600); err != nil {
		t.Fatal(err)
	}
	for notes, args := range [][]string{{"-"}, {file, file}} {
		_, stderr, err := runRetain(t.Context(), "Hi", append(args, "--dry-run", "--bank=ana")...)
		if err != nil || strings.Count(stderr, "remembered twice") != notes {
			t.Errorf("%q gave %q and %v, want %d notes", args, stderr, err, notes)
		}
	}
}

func TestRetainPublishesWhereTheWorkersRead(t *testing.T) {
	stored := bareRetainStream(t)
	t.Setenv("RETAIND_NAMESPACE", "other")
	t.Setenv("RETAIND_SOURCE_PREFIX", "retain.theirs")
	if _, _, err := runRetain(t.Context(), "Hi", "--bank", "ana", "-"); err != nil || stored() != 1 {
		t.Errorf("got %v and %d messages", err, stored())
	}
}

func TestRetainPublishesNothingAfterASlipOnTheCommandLine(t *testing.T) {
	stored := bareRetainStream(t)
	api := httptest.NewServer(http.NotFoundHandler())
	defer api.Close()
	t.Setenv("RETAIND_URL", api.URL)
	for want, arg := range map[string]string{
		"missing.csv: ": "missing.csv", "is a directory": t.TempDir(), "--bank": "--bank=",
		"--format": "--format=xml", "--encoding": "--encoding=klingon", "RETAIND_URL": "--wait",
	} {
		if _, _, err := runRetain(t.Context(), "Hi", "--bank=ana", "-", arg); err == nil || !strings.Contains(err.Error(), want) || stored() != 0 {
			t.Errorf("%s: got %v and %d messages, want an error with %q", arg, err, stored(), want)
		}
	}
}

func TestADryRunCountsCallsByBankAndPublishesNothing(t *testing.T) {
	stored := bareRetainStream(t)
	t.Setenv("RETAIND_DAILY_TOKENS", "1000")
	t.Setenv("RETAIND_LLM_INPUT_PRICE", "1000000")
	var file strings.Builder
	for i := range 100 {
		fmt.Fprintf(&file, `{"bank_id":%d,"content":"Note %d."}`, i%2, i)
	}
	result, _, err := runRetain(t.Context(), file.String(), "--dry-run", "-")
	if err != nil {
		t.Fatal(err)
	}
	e := result.Estimate
	tokens := float64(e.InputTokens + e.OutputTokens)
	if e.ExtractionCalls != 4 || e.ConsolidationCalls != 4 || tokens == 0 || e.Days != tokens/1000 ||
		e.Cost != float64(e.InputTokens) || stored() != 0 {
		t.Errorf("two banks of 50 events: %+v, and %d messages", e, stored())
	}
	t.Setenv("RETAIND_BANK_DAILY_TOKENS", "100")
	if result, _, err = runRetain(t.Context(), file.String(), "--dry-run", "-"); err != nil || result.Estimate.Days < tokens/2/100 {
		t.Errorf("with a tighter budget for each bank: %+v, %v", result.Estimate, err)
	}
}

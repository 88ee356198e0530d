package cli

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/retaind/retaind/client"
	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/server"
)

// startPoisonedDev runs `retaind dev` with a model that refuses "POISON", and points the environment at it.
func startPoisonedDev(t *testing.T) {
	t.Helper()
	model := httptest.NewServer(sim.New(sim.Config{Poisons: []sim.Poison{{Marker: "POISON", Fault: sim.Refused}}}))
	t.Cleanup(model.Close)
	dir, err := os.MkdirTemp("", "retaind-test-") // As root, Postgres could not enter t.TempDir.
	if err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{
		"LLM_MODEL": "sim", "LLM_BASE_URL": model.URL + "/v1", "HTTP_ADDR": "127.0.0.1:0", "API_TOKEN": "a-token-for-this-test",
		"BACKOFF_BASE": "20ms", "DEDUP_WINDOW": "1ms",
	} {
		t.Setenv("RETAIND_"+name, value)
	}
	t.Setenv("NATS_CREDS", filepath.Join(dir, "missing")) // of another server, and none of dev's business
	dev, stopped := newRootCommand(), make(chan error, 1)
	dev.SetArgs([]string{"dev", "--dir", dir, "--nats-port", "0"})
	dev.SetOut(io.Discard)
	dev.SetErr(io.Discard)
	go func() { stopped <- dev.ExecuteContext(t.Context()) }()
	t.Cleanup(func() {
		if err := errors.Join(<-stopped, os.RemoveAll(dir)); err != nil {
			t.Error(err)
		}
	})
	var env []byte
	testenv.Eventually(t, "dev is ready", func() bool {
		env, _ = os.ReadFile(filepath.Join(dir, "env"))
		return len(env) > 0 || len(stopped) > 0
	})
	if len(env) == 0 {
		t.FailNow()
	}
	t.Setenv("NATS_CREDS", "")
	for line := range strings.Lines(string(env)) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), "="); ok {
			t.Setenv(name, value)
		}
	}
}

func TestPublishersWaitForTheirOwnEvents(t *testing.T) {
	startPoisonedDev(t)
	api, err := loadRemote()
	if err != nil {
		t.Fatal(err)
	}
	status := func(t *testing.T, bank string) (s view.Status) {
		t.Helper()
		if err := api.call(t.Context(), http.MethodGet, bankPath(bank), nil, &s); err != nil {
			t.Fatal(err)
		}
		return s
	}

	t.Run("a file is retained once, also after the dedup window", func(t *testing.T) {
		const file = `{"content":"I moved to Lisbon in May."} {"messages":[{"role":"user","content":"I play the piano."}]}`
		for run := range int64(2) {
			_, stderr, err := runRetain(t.Context(), file, "--wait", "--bank", "..", "-")
			s := status(t, "..")
			if want := (view.EventCounts{Ingested: 2, Duplicate: 2 * run}); err != nil || s.Events != want || s.Facts.Unconsolidated > 0 || s.Observations == 0 {
				t.Errorf("run %d: %+v, %v, %s", run, s.Counts, err, stderr)
			}
		}
	})

	t.Run("only this run's failures fail it", func(t *testing.T) {
		const file = `{"id":1,"content":"I like tea."}` + "\n" + `{"id":1,"content":"I like rum."}` + "\n" + `{"id":2,"content":"I like POISON."}`
		result, stderr, err := runRetain(t.Context(), file, "--wait", "--bank", "a/b", "-")
		if err == nil || result.Waited == nil || *result.Waited != (waitResult{GaveUp: 1, Rejected: 1}) ||
			!strings.Contains(stderr, `stdin:2: event "1" of bank "a/b" was rejected (id_conflict)`) || !strings.Contains(stderr, `stdin:3: event "2" of bank "a/b" gave up (refused)`) {
			t.Errorf("got %+v, %v, %s", result.Waited, err, stderr)
		}
		if _, stderr, err := runRetain(t.Context(), `{"id":1,"content":"I like tea."}`, "--wait", "--bank", "a/b", "-"); err != nil {
			t.Errorf("a later run: %v, %s", err, stderr)
		}
	})

	t.Run("a duplicate of what gave up is not remembered either", func(t *testing.T) {
		for _, id := range []string{"a", "b", "b"} {
			result, stderr, err := runRetain(t.Context(), `{"id":"`+id+`","content":"POISON","timestamp":"2026-05-30"}`, "--wait", "--bank", "twins", "-")
			if err == nil || result.Waited == nil || *result.Waited != (waitResult{GaveUp: 1}) {
				t.Errorf("%s: got %+v, %v, %s", id, result.Waited, err, stderr)
			}
		}
	})

	t.Run("a conflict is found in every form of message", func(t *testing.T) {
		const file = `{"id":1,"content":"I like tea."}
			{"id":1,"content":"<b>Rum</b>\u2028"}
			{"messages":[{"id":1,"role":"user","content":"Gin."}]}
			{"document_id":"d","update_mode":"replace","items":[{"id":2,"content":"Milk."},{"id":1,"content":"Ale."}]}`
		result, stderr, err := runRetain(t.Context(), file, "--wait", "--bank", "forms", "-")
		if err == nil || result.Waited == nil || *result.Waited != (waitResult{Rejected: 4}) || strings.Contains(stderr, "stdin:1:") {
			t.Errorf("got %+v, %v, %s", result.Waited, err, stderr)
		}
	})

	t.Run("the client finds a conflict, a refusal and a memory", func(t *testing.T) {
		settings, _ := server.NATSConfigFromEnv()
		js, err := settings.Connect()
		if err != nil {
			t.Fatal(err)
		}
		defer js.Conn().Close()
		c, _ := client.New(js, client.WithURL(api.URL), client.WithToken(api.Token))
		for _, step := range []struct{ id, content, cause string }{
			{"..", "I live in Oslo.", ""}, {"..", "I live in Rome.", "id_conflict"}, {"..", "I live in Oslo.", ""}, {"", "I like POISON.", "refused"},
		} {
			receipt, err := c.Retain(t.Context(), "张曼婷", client.Event{ID: step.id, Content: step.content})
			if err == nil {
				err = c.Wait(t.Context(), receipt)
			}
			if got, ok := errors.AsType[*client.EventError](err); ok && got.Cause != step.cause || !ok && (err != nil || step.cause != "") {
				t.Errorf("%+v: %v", step, err)
			}
		}
		if got, err := c.Recall(t.Context(), "张曼婷", memory.Query{Text: "Oslo"}); err != nil || len(got) == 0 || got[0].Sources[0].EventID != ".." {
			t.Errorf("recalled %+v, %v", got, err)
		}
		stranger, _ := client.New(js, client.WithURL(api.URL))
		if got, ok := errors.AsType[*client.APIError](stranger.Wait(t.Context(), client.Receipt{Bank: "ana"})); !ok || got.Status != http.StatusUnauthorized {
			t.Errorf("with no token: %v", got)
		}
	})

	t.Run("a worker of another namespace is not waited on", func(t *testing.T) {
		t.Setenv("RETAIND_NAMESPACE", "other")
		operate(t, `serves the namespace "", but RETAIND_NAMESPACE is "other"`, "retain", "--wait", "--bank", "ana", "-")
	})

	t.Run("a wait says what holds it up", func(t *testing.T) {
		pause := newRootCommand()
		pause.SetArgs([]string{"pause"})
		pause.SetOut(io.Discard)
		if err := pause.ExecuteContext(t.Context()); err != nil {
			t.Fatal(err)
		}
		ctx, interrupt := context.WithCancel(t.Context())
		stderr := &firstWriteHook{hook: interrupt}
		cmd := newRootCommand()
		cmd.SetArgs([]string{"retain", "--wait", "--bank", "ana", "-"})
		cmd.SetIn(strings.NewReader("I like jazz."))
		cmd.SetErr(stderr)
		if err := cmd.ExecuteContext(ctx); !errors.Is(err, context.Canceled) || !strings.Contains(stderr.text, "paused") {
			t.Errorf("got %v and %q", err, stderr.text)
		}
	})
}

func TestOnlyEventsLostToAnOutageAreSaidToBeReplayedAutomatically(t *testing.T) {
	t.Parallel()
	for result, want := range map[waitResult]bool{{GaveUp: 1}: false, {GaveUp: 1, Unavailable: 1}: true} {
		if err := result.err(); strings.Contains(err.Error(), "automatically") != want {
			t.Errorf("%+v: %v", result, err)
		}
	}
}

type firstWriteHook struct {
	text string
	hook func()
}

func (w *firstWriteHook) Write(p []byte) (int, error) {
	w.text += string(p)
	w.hook()
	return len(p), nil
}

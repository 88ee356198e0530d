package server

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/memory"
)

func TestEachModelIsCalledByItsNameAndAKeyStaysWithItsServer(t *testing.T) {
	t.Parallel()
	main, other := sim.New(sim.Config{Record: true}), sim.New(sim.Config{Record: true})
	mainServer, otherServer := httptest.NewServer(main), httptest.NewServer(other)
	defer mainServer.Close()
	defer otherServer.Close()
	c := DefaultConfig()
	c.LLMModel, c.LLMConsolidateModel, c.LLMFallbackModel, c.Log = "cheap", "strong", "spare", new(zerolog.Nop())
	c.LLMBaseURL, c.LLMAPIKey = mainServer.URL+"/v1", "main"
	elsewhere := c
	elsewhere.LLMFallbackBaseURL = otherServer.URL + "/v1"
	ownKey := elsewhere
	ownKey.LLMFallbackAPIKey = "own"

	var opened closers
	defer opened.close()
	for _, open := range []func(*closers) (memory.Model, error){c.openMain, c.openConsolidator, c.openFallback, elsewhere.openFallback, ownKey.openFallback} {
		model, err := open(&opened)
		if err == nil {
			_, err = model.Ask(t.Context(), memory.Prompt{Task: memory.Probe})
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	for s, want := range map[*sim.Server]string{main: "cheap:main strong:main spare:main ", other: "spare: spare:own "} {
		var got strings.Builder
		for _, call := range s.Calls() {
			got.WriteString(call.Model + ":" + call.APIKey + " ")
		}
		if got.String() != want {
			t.Errorf("got the calls %q, want %q", &got, want)
		}
	}
}

func TestAModelHasItsListedPriceOrElseTheGeneralOne(t *testing.T) {
	t.Parallel()
	c := Config{LLMInputPrice: 3, LLMOutputPrice: 9, LLMPrices: `{"a": {"input": 2, "cached_input": 0, "output": 8}, "b": {"input": 1}}`}
	for model, want := range map[string]memory.Price{
		"a": {Input: 2, CacheWrite: 2, Output: 8},
		"b": {Input: 1, CachedInput: 1, CacheWrite: 1},
		"c": {Input: 3, CachedInput: 3, CacheWrite: 3, Output: 9},
	} {
		if got := c.Price(model); got != want {
			t.Errorf("%s: got %+v, want %+v", model, got, want)
		}
	}
}

func TestABadModelSettingOrSecretFileIsNamedUnquoted(t *testing.T) {
	file := func(content string) string {
		path := filepath.Join(t.TempDir(), "secret")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	emptyEnvironment(t)
	t.Setenv("RETAIND_LLM_FALLBACK_MODEL", "spare")
	t.Setenv("RETAIND_EMBED_API_KEY", "hunter2")
	bodies, files := []string{"hunter2", "[]", "null", "{} {}", `{"max_tokens": 9}`, `{"stream": true}`}, []string{"hunter2", file(" \n"), file("hunter2\nhunter3")}
	for variable, values := range map[string][]string{
		"RETAIND_LLM_EXTRA_BODY": bodies, "RETAIND_LLM_FALLBACK_EXTRA_BODY": bodies, "RETAIND_LLM_FALLBACK_BASE_URL": {"hunter2"},
		"RETAIND_LLM_PRICES":       {"3", `{"a": 3}`, `{"a": {"output": 1}}`, `{"a": {"input": -1}}`, `{"a": {"input": 1, "cached": 1}}`},
		"RETAIND_LLM_API_KEY_FILE": files, "RETAIND_LLM_FALLBACK_API_KEY_FILE": files, "RETAIND_API_TOKEN_FILE": files,
		"RETAIND_WEBHOOK_SECRET_FILE": files[:2], "DATABASE_URL_FILE": files[:2],
		"RETAIND_EMBED_API_KEY_FILE": {file("given twice")},
	} {
		for _, value := range values {
			t.Setenv(variable, value)
			if _, err := ConfigFromEnv(); err == nil || !strings.Contains(err.Error(), variable) || strings.Contains(err.Error(), "hunter") {
				t.Errorf("%s=%q: %v", variable, value, err)
			}
		}
		t.Setenv(variable, "")
	}
}

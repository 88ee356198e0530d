package server

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/retaind/retaind/internal/env"
	"github.com/retaind/retaind/policy"
)

func emptyEnvironment(t *testing.T) {
	for _, name := range env.Names(Config{}) {
		t.Setenv(name, "")
	}
}

func TestTheManualHasEverySettingWithItsDefault(t *testing.T) {
	manual, err := os.ReadFile("../docs/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	// A default is in backticks, unless it is none, or is applied later.
	emptyEnvironment(t)
	var documented []string
	for _, row := range regexp.MustCompile("(?m)^\\| `((?:RETAIND|NATS|DATABASE)_\\w+)` \\| (?:`([^`]*)` \\|)?").FindAllStringSubmatch(string(manual), -1) {
		documented = append(documented, row[1])
		t.Setenv(row[1], row[2])
	}
	names := append(env.Names(Config{}), "RETAIND_POSTGRES_BIN", "RETAIND_URL", "RETAIND_TENANT") // Only commands read these.
	slices.Sort(names)
	slices.Sort(documented)
	if diff := cmp.Diff(names, documented); diff != "" {
		t.Errorf("the settings of docs/settings.md (-code +manual):\n%s", diff)
	}
	fromManual := Config{hasDefaults: true}
	if err := env.Read(&fromManual); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(DefaultConfig(), fromManual, cmp.AllowUnexported(Config{})); diff != "" {
		t.Errorf("the defaults of docs/settings.md (-code +manual):\n%s", diff)
	}
}

func TestReadingTheEnvironmentLeavesItAsItWas(t *testing.T) {
	emptyEnvironment(t)
	before := os.Environ()
	if _, err := ConfigFromEnv(); err != nil || !slices.Equal(before, os.Environ()) {
		t.Errorf("the environment changed, or: %v", err)
	}
}

func TestEmptySettingsGiveTheDefaultPolicy(t *testing.T) {
	emptyEnvironment(t)
	t.Setenv("RETAIND_WEBHOOK_SECRET", "c2VjcmV0cw==")
	s, err := ConfigFromEnv()
	if got := s.workerConfig(); err != nil || got.Rules.Policy != policy.Default() || got.Webhook.Secret != "c2VjcmV0cw==" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestASecretOrURLThatHTTPWouldChangeIsRefusedUnquoted(t *testing.T) {
	keys, urls := []string{"hunter2 ", "\thunter2", "hunter2\n", "hunter2\x7f", "hunter2\x1bx"}, []string{"http://a/hunter2 ", "http://a/?hunter2=a b"}
	for variable, values := range map[string][]string{
		"RETAIND_LLM_API_KEY": keys, "RETAIND_EMBED_API_KEY": keys, "RETAIND_API_TOKEN": keys,
		"RETAIND_LLM_BASE_URL": urls, "RETAIND_EMBED_BASE_URL": urls, "RETAIND_WEBHOOK_URL": urls,
	} {
		for _, value := range values {
			t.Setenv(variable, value)
			if _, err := ConfigFromEnv(); err == nil || !strings.Contains(err.Error(), variable+" must be") || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s=%q: %v", variable, value, err)
			}
		}
		t.Setenv(variable, "")
	}
}

package cli

import (
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/retaind/retaind/policy"
)

func TestTheManualHasEverySettingWithItsDefault(t *testing.T) {
	t.Parallel()
	want := map[string]string{"RETAIND_POSTGRES_BIN": ""}
	for _, group := range []any{settings{}, natsSettings{}, remote{}} {
		for field := range reflect.TypeOf(group).Fields() {
			if name := field.Tag.Get("envconfig"); name != "" {
				want[name] = field.Tag.Get("default")
			}
		}
	}
	manual, err := os.ReadFile("../../docs/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	// A default is in backticks, unless it is none, or is applied later.
	got := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `((?:RETAIND|NATS|DATABASE)_\\w+)` \\| (?:`([^`]*)` \\|)?").FindAllSubmatch(manual, -1) {
		got[string(row[1])] = string(row[2])
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("docs/settings.md (-code +manual):\n%s", diff)
	}
}

func TestEmptySettingsGiveTheDefaultPolicy(t *testing.T) {
	for field := range reflect.TypeFor[settings]().Fields() {
		if name := field.Tag.Get("envconfig"); name != "" {
			t.Setenv(name, "")
		}
	}
	t.Setenv("RETAIND_WEBHOOK_SECRET", "c2VjcmV0cw==")
	s, err := loadSettings()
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
			if _, err := loadSettings(); err == nil || !strings.Contains(err.Error(), variable+" must be") || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s=%q: %v", variable, value, err)
			}
		}
		t.Setenv(variable, "")
	}
}

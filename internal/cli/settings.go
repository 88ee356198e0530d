package cli

import (
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/kelseyhightower/envconfig"
)

// settings are a worker's. docs/settings.md explains each, and a test holds the
// two together.
type settings struct {
	NATS        natsSettings `ignored:"true"`
	DatabaseURL string       `envconfig:"DATABASE_URL"`
	Migrate     bool         `envconfig:"RETAIND_MIGRATE" default:"true"`

	Model           string        `envconfig:"RETAIND_LLM_MODEL"`
	BaseURL         string        `envconfig:"RETAIND_LLM_BASE_URL"`
	APIKey          string        `envconfig:"RETAIND_LLM_API_KEY"`
	Timeout         time.Duration `envconfig:"RETAIND_LLM_TIMEOUT" default:"2m"`
	ContextTokens   int           `envconfig:"RETAIND_LLM_CONTEXT_TOKENS" default:"16384"`
	MaxOutputTokens int           `envconfig:"RETAIND_LLM_MAX_OUTPUT_TOKENS" default:"4096"`
	Batch           int           `envconfig:"RETAIND_LLM_BATCH" default:"40"`
	MaxInFlight     int           `envconfig:"RETAIND_LLM_MAX_IN_FLIGHT" default:"0"`
	InputPrice      float64       `envconfig:"RETAIND_LLM_INPUT_PRICE" default:"0"`
	OutputPrice     float64       `envconfig:"RETAIND_LLM_OUTPUT_PRICE" default:"0"`
	DailyTokens     int64         `envconfig:"RETAIND_DAILY_TOKENS" default:"20000000"`
	BankDailyTokens int64         `envconfig:"RETAIND_BANK_DAILY_TOKENS" default:"0"`

	EmbedModel      string `envconfig:"RETAIND_EMBED_MODEL"`
	EmbedBaseURL    string `envconfig:"RETAIND_EMBED_BASE_URL"`
	EmbedAPIKey     string `envconfig:"RETAIND_EMBED_API_KEY"`
	EmbedDimensions int    `envconfig:"RETAIND_EMBED_DIMENSIONS" default:"0"`

	BackoffBase     time.Duration `envconfig:"RETAIND_BACKOFF_BASE" default:"60s"`
	BackoffCap      time.Duration `envconfig:"RETAIND_BACKOFF_CAP" default:"30m"`
	ExtractAttempts int           `envconfig:"RETAIND_EXTRACT_ATTEMPTS" default:"2"`
	TaskRetries     int           `envconfig:"RETAIND_TASK_RETRIES" default:"3"`
	TaskRetryDelay  time.Duration `envconfig:"RETAIND_TASK_RETRY_DELAY" default:"60s"`
	BreakerFailures int           `envconfig:"RETAIND_BREAKER_FAILURES" default:"5"`
	ProbeInterval   time.Duration `envconfig:"RETAIND_PROBE_INTERVAL" default:"30s"`
	AutoReplays     int           `envconfig:"RETAIND_AUTO_REPLAYS" default:"2"`
	FailLoudly      bool          `envconfig:"RETAIND_FAIL_LOUDLY" default:"false"`

	Workers      int           `envconfig:"RETAIND_WORKERS" default:"16"`
	Lease        time.Duration `envconfig:"RETAIND_LEASE" default:"30s"`
	DrainTimeout time.Duration `envconfig:"RETAIND_DRAIN_TIMEOUT" default:"25s"`
	DedupWindow  time.Duration `envconfig:"RETAIND_DEDUP_WINDOW" default:"24h"`

	CreateStreams    bool   `envconfig:"RETAIND_CREATE_STREAMS" default:"true"`
	StreamReplicas   int    `envconfig:"RETAIND_STREAM_REPLICAS" default:"1"`
	StreamMaxBytes   int64  `envconfig:"RETAIND_STREAM_MAX_BYTES" default:"0"`
	SourceStream     string `envconfig:"RETAIND_SOURCE_STREAM"`
	SourceAcceptLoss bool   `envconfig:"RETAIND_SOURCE_ACCEPT_LOSS" default:"false"`

	KeepRejected time.Duration `envconfig:"RETAIND_KEEP_REJECTED" default:"720h"`
	KeepOutcomes time.Duration `envconfig:"RETAIND_KEEP_OUTCOMES" default:"168h"`
	KeepLedger   time.Duration `envconfig:"RETAIND_KEEP_LEDGER" default:"2160h"`

	HTTPAddr      string `envconfig:"RETAIND_HTTP_ADDR" default:"127.0.0.1:8377"`
	APIToken      string `envconfig:"RETAIND_API_TOKEN"`
	WebhookURL    string `envconfig:"RETAIND_WEBHOOK_URL"`
	WebhookSecret string `envconfig:"RETAIND_WEBHOOK_SECRET"`
	LogLevel      string `envconfig:"RETAIND_LOG_LEVEL" default:"info"`
	LogFormat     string `envconfig:"RETAIND_LOG_FORMAT" default:"auto"`
}

func loadSettings() (settings, error) {
	s, err := loadLocalSettings()
	if err != nil {
		return s, err
	}
	return s, s.NATS.check()
}

// loadLocalSettings is for a command that connects to no NATS of the user's.
func loadLocalSettings() (settings, error) {
	// Compose files and manifests set a variable empty to mean its default.
	for _, pair := range os.Environ() {
		if name, value, _ := strings.Cut(pair, "="); value == "" && strings.HasPrefix(name, "RETAIND_") {
			if err := os.Unsetenv(name); err != nil {
				return settings{}, err
			}
		}
	}
	var s settings
	err := envconfig.Process("", &s)
	if bad, ok := errors.AsType[*envconfig.ParseError](err); ok {
		want := map[string]string{
			"time.Duration": "a duration with its unit, such as 90s, 30m or 720h", "bool": "true or false",
			"int": "a whole number", "int64": "a whole number", "float64": "a number",
		}
		return s, fmt.Errorf("%s must be %s, not %q", bad.KeyName, want[bad.TypeName], bad.Value)
	} else if err != nil {
		return s, err
	}
	if s.NATS, err = readNATSSettings(); err != nil {
		return s, err
	}
	return s, s.check()
}

var streamName = regexp.MustCompile(`^[^.*>\s/\\]*$`)

func (s settings) check() error {
	var problems []error
	need := func(ok bool, variable, what string) {
		if !ok {
			problems = append(problems, fmt.Errorf("RETAIND_%s must be %s", variable, what))
		}
	}
	for _, d := range []struct {
		variable     string
		value, least time.Duration
	}{
		{"LLM_TIMEOUT", s.Timeout, time.Millisecond},
		{"BACKOFF_BASE", s.BackoffBase, time.Millisecond},
		{"TASK_RETRY_DELAY", s.TaskRetryDelay, time.Millisecond},
		{"PROBE_INTERVAL", s.ProbeInterval, 10 * time.Millisecond},
		{"LEASE", s.Lease, 100 * time.Millisecond},
		{"DRAIN_TIMEOUT", s.DrainTimeout, time.Millisecond},
		{"DEDUP_WINDOW", s.DedupWindow, time.Millisecond},
		{"KEEP_REJECTED", s.KeepRejected, time.Second},
		{"KEEP_OUTCOMES", s.KeepOutcomes, time.Second},
		{"KEEP_LEDGER", s.KeepLedger, time.Second},
	} {
		need(d.value >= d.least, d.variable, "at least "+d.least.String())
	}
	for _, n := range []struct {
		variable           string
		value, least, most int
	}{
		{"LLM_CONTEXT_TOKENS", s.ContextTokens, 1024, 1 << 24},
		{"LLM_MAX_OUTPUT_TOKENS", s.MaxOutputTokens, 128, 1 << 24},
		{"LLM_BATCH", s.Batch, 1, 500},
		{"LLM_MAX_IN_FLIGHT", s.MaxInFlight, 0, 1_000_000},
		{"EMBED_DIMENSIONS", s.EmbedDimensions, 0, 16_000},
		{"EXTRACT_ATTEMPTS", s.ExtractAttempts, 1, 1000},
		{"TASK_RETRIES", s.TaskRetries, 0, 1000},
		{"BREAKER_FAILURES", s.BreakerFailures, 0, 1_000_000},
		{"AUTO_REPLAYS", s.AutoReplays, 0, 1000},
		{"WORKERS", s.Workers, 1, 4096},
		{"STREAM_REPLICAS", s.StreamReplicas, 1, 5},
	} {
		need(n.least <= n.value && n.value <= n.most, n.variable, fmt.Sprintf("from %d to %d", n.least, n.most))
	}
	price := func(p float64) bool { return p >= 0 && !math.IsInf(p, 0) }
	need(price(s.InputPrice), "LLM_INPUT_PRICE", "0 or more")
	need(price(s.OutputPrice), "LLM_OUTPUT_PRICE", "0 or more")
	need(s.DailyTokens >= 0, "DAILY_TOKENS", "0, for no limit, or more")
	need(s.BankDailyTokens >= 0, "BANK_DAILY_TOKENS", "0, for no limit, or more")
	need(s.StreamMaxBytes == 0 || s.StreamMaxBytes >= 1<<20, "STREAM_MAX_BYTES", "0, for no limit, or at least 1048576")
	need(s.BackoffCap >= s.BackoffBase, "BACKOFF_CAP", "at least RETAIND_BACKOFF_BASE")

	const webURL = "a URL that starts with http:// or https:// and has no spaces"
	need(isWebURL(s.BaseURL), "LLM_BASE_URL", webURL)
	need(isWebURL(s.EmbedBaseURL), "EMBED_BASE_URL", webURL)
	need(isWebURL(s.WebhookURL), "WEBHOOK_URL", webURL)
	need(s.WebhookURL == "" || s.WebhookSecret != "", "WEBHOOK_SECRET", "set, since RETAIND_WEBHOOK_URL is")
	need(s.EmbedBaseURL == "" || s.EmbedModel != "", "EMBED_MODEL", "set, since RETAIND_EMBED_BASE_URL is")
	need(s.BaseURL == "" || s.Model != "" || s.EmbedModel != "", "LLM_MODEL", "set, since RETAIND_LLM_BASE_URL is")
	const header = "one line, with no control character, and no space or line break at either end"
	need(fitsHeader(s.APIKey), "LLM_API_KEY", header)
	need(fitsHeader(s.EmbedAPIKey), "EMBED_API_KEY", header)
	need(fitsHeader(s.APIToken), "API_TOKEN", header)
	need(streamName.MatchString(s.SourceStream), "SOURCE_STREAM", "the name of a stream")
	need(s.NATS.SourcePrefix == "" || s.SourceStream != "", "SOURCE_STREAM", "set, since RETAIND_SOURCE_PREFIX is")
	need(slices.Contains([]string{"debug", "info", "warn", "error"}, strings.ToLower(s.LogLevel)), "LOG_LEVEL", "debug, info, warn or error")
	need(s.LogFormat == "auto" || s.LogFormat == "json" || s.LogFormat == "text", "LOG_FORMAT", "auto, json or text")
	return errors.Join(problems...)
}

// isWebURL accepts the empty string, which is a URL that isn't set.
func isWebURL(s string) bool {
	u, err := url.Parse(s)
	return s == "" || err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && !strings.ContainsFunc(s, unicode.IsSpace)
}

// fitsHeader reports whether HTTP would carry s unchanged.
func fitsHeader(s string) bool {
	return s == strings.TrimSpace(s) && !strings.ContainsFunc(s, unicode.IsControl)
}

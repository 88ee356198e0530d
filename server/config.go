package server

import (
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/trace"

	"github.com/retaind/retaind/internal/env"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/policy"
)

// Config describes a [Server]. It must come from [DefaultConfig] or
// [ConfigFromEnv], because zero is a real value for many settings, such as a
// budget with no limit, and a later release may add more of them.
//
// Each setting's tag names its environment variable. Errors use that name, and
// docs/settings.md explains the setting under it. A field that ends in File names a
// file that holds the secret of the same name, so that it can be rotated.
type Config struct {
	// Model replaces the model that LLMModel names. LLMTimeout still limits its calls.
	Model memory.Model
	// Consolidator and Fallback replace the models that LLMConsolidateModel and
	// LLMFallbackModel name.
	Consolidator, Fallback memory.Model
	// Embedder replaces the endpoint at EmbedBaseURL. EmbedModel must still be set:
	// it is stored, so that the vectors of two models are never compared.
	Embedder memory.Embedder
	// Pool replaces DatabaseURL. See [persistence.New] if it goes through PgBouncer.
	Pool *pgxpool.Pool
	// Conn replaces the address and credentials in NATS. Connect it with
	// nats.MaxReconnects(-1), or a long outage closes it for good.
	Conn *nats.Conn
	// Log replaces the logger that LogLevel and LogFormat describe.
	Log *zerolog.Logger
	// Tracing replaces the exporter that the standard OTEL_ variables describe.
	Tracing trace.TracerProvider

	// The servers.
	NATS            NATSConfig
	DatabaseURL     string `envconfig:"DATABASE_URL"`
	DatabaseURLFile string `envconfig:"DATABASE_URL_FILE"`
	Migrate         bool   `envconfig:"RETAIND_MIGRATE"` // if false, the schema is only checked
	// NATSAPI has the worker answer recall and context on NATS, where permissions guard them in place of keys.
	NATSAPI bool `envconfig:"RETAIND_NATS_API"`
	// LinkCheck is how long a connection to a server or a model may be quiet before it is checked.
	LinkCheck time.Duration `envconfig:"RETAIND_LINK_CHECK"`

	// The streams.
	CreateStreams    bool   `envconfig:"RETAIND_CREATE_STREAMS"` // if false, they are only checked
	StreamReplicas   int    `envconfig:"RETAIND_STREAM_REPLICAS"`
	StreamMaxBytes   int64  `envconfig:"RETAIND_STREAM_MAX_BYTES"`
	OutcomesMaxBytes int64  `envconfig:"RETAIND_OUTCOMES_MAX_BYTES"`
	SourceStream     string `envconfig:"RETAIND_SOURCE_STREAM"` // someone else's stream, read in place of RETAIN
	SourceAcceptLoss bool   `envconfig:"RETAIND_SOURCE_ACCEPT_LOSS"`
	// SourceMap says where messages keep their fields. Subject permissions don't guard a bank that it names.
	SourceMap memory.FieldMap `envconfig:"RETAIND_SOURCE_MAP"`

	// The copy, on NATS, of what Postgres has lately accepted. Unset leaves the stream as it is.
	KeepStored     *time.Duration `envconfig:"RETAIND_KEEP_STORED"` // 0 keeps none
	StoredMaxBytes int64          `envconfig:"RETAIND_STORED_MAX_BYTES"`

	// The model, at an OpenAI-compatible endpoint.
	LLMModel           string        `envconfig:"RETAIND_LLM_MODEL"` // the provider's name for it, or "builtin"
	LLMBaseURL         string        `envconfig:"RETAIND_LLM_BASE_URL"`
	LLMAPIKey          string        `envconfig:"RETAIND_LLM_API_KEY"`
	LLMAPIKeyFile      string        `envconfig:"RETAIND_LLM_API_KEY_FILE"`
	LLMExtraBody       string        `envconfig:"RETAIND_LLM_EXTRA_BODY"` // a JSON object, merged into each request
	LLMTimeout         time.Duration `envconfig:"RETAIND_LLM_TIMEOUT"`
	LLMContextTokens   int           `envconfig:"RETAIND_LLM_CONTEXT_TOKENS"`
	LLMMaxOutputTokens int           `envconfig:"RETAIND_LLM_MAX_OUTPUT_TOKENS"`
	LLMBatch           int           `envconfig:"RETAIND_LLM_BATCH"`  // the most chunks or facts in one call
	BatchWait          time.Duration `envconfig:"RETAIND_BATCH_WAIT"` // how long new work waits for more, to share a call

	// Further models. What is not set here is as for the main one, except its extra body,
	// which the fallback does not get.
	LLMConsolidateModel   string `envconfig:"RETAIND_LLM_CONSOLIDATE_MODEL"` // also refreshes
	LLMFallbackModel      string `envconfig:"RETAIND_LLM_FALLBACK_MODEL"`
	LLMFallbackBaseURL    string `envconfig:"RETAIND_LLM_FALLBACK_BASE_URL"`
	LLMFallbackAPIKey     string `envconfig:"RETAIND_LLM_FALLBACK_API_KEY"`
	LLMFallbackAPIKeyFile string `envconfig:"RETAIND_LLM_FALLBACK_API_KEY_FILE"`
	LLMFallbackExtraBody  string `envconfig:"RETAIND_LLM_FALLBACK_EXTRA_BODY"`

	// Search by meaning, which is off unless EmbedModel is set.
	EmbedModel      string `envconfig:"RETAIND_EMBED_MODEL"`
	EmbedBaseURL    string `envconfig:"RETAIND_EMBED_BASE_URL"`
	EmbedAPIKey     string `envconfig:"RETAIND_EMBED_API_KEY"`
	EmbedAPIKeyFile string `envconfig:"RETAIND_EMBED_API_KEY_FILE"`
	EmbedDimensions int    `envconfig:"RETAIND_EMBED_DIMENSIONS"`

	// Spending. The limits that are pointers become the whole fleet's when Run starts.
	// Nil leaves one as it is, and 0 is no limit. A price is that of a million tokens.
	DailyTokens     *int64  `envconfig:"RETAIND_DAILY_TOKENS"`
	BankDailyTokens *int64  `envconfig:"RETAIND_BANK_DAILY_TOKENS"`
	BankWasteTokens int64   `envconfig:"RETAIND_BANK_WASTE_TOKENS"`
	LLMMaxInFlight  *int    `envconfig:"RETAIND_LLM_MAX_IN_FLIGHT"`
	LLMInputPrice   float64 `envconfig:"RETAIND_LLM_INPUT_PRICE"`
	LLMOutputPrice  float64 `envconfig:"RETAIND_LLM_OUTPUT_PRICE"`
	LLMPrices       string  `envconfig:"RETAIND_LLM_PRICES"` // a JSON object, with the prices of each model

	// Retries; see [policy.Policy]. Give every worker of a fleet the same values.
	BackoffBase     time.Duration `envconfig:"RETAIND_BACKOFF_BASE"`
	BackoffCap      time.Duration `envconfig:"RETAIND_BACKOFF_CAP"`
	ExtractAttempts int           `envconfig:"RETAIND_EXTRACT_ATTEMPTS"`
	TaskRetries     int           `envconfig:"RETAIND_TASK_RETRIES"`
	TaskRetryDelay  time.Duration `envconfig:"RETAIND_TASK_RETRY_DELAY"`
	BreakerFailures int           `envconfig:"RETAIND_BREAKER_FAILURES"`
	ProbeInterval   time.Duration `envconfig:"RETAIND_PROBE_INTERVAL"`
	AutoReplays     int           `envconfig:"RETAIND_AUTO_REPLAYS"`
	FailLoudly      bool          `envconfig:"RETAIND_FAIL_LOUDLY"` // Run fails where an extraction would give up
	Lease           time.Duration `envconfig:"RETAIND_LEASE"`
	DedupWindow     time.Duration `envconfig:"RETAIND_DEDUP_WINDOW"`

	// MaskSecrets hides credentials in events from the model and from recall.
	MaskSecrets bool `envconfig:"RETAIND_MASK_SECRETS"`

	// How long records are kept. Like the limits, these are the whole fleet's.
	KeepRejected *time.Duration `envconfig:"RETAIND_KEEP_REJECTED"`
	KeepOutcomes *time.Duration `envconfig:"RETAIND_KEEP_OUTCOMES"`
	KeepLedger   *time.Duration `envconfig:"RETAIND_KEEP_LEDGER"`

	// This worker.
	Workers           int           `envconfig:"RETAIND_WORKERS"` // model calls at once
	DrainTimeout      time.Duration `envconfig:"RETAIND_DRAIN_TIMEOUT"`
	HTTPAddr          string        `envconfig:"RETAIND_HTTP_ADDR"` // if empty, no port is opened
	APIToken          string        `envconfig:"RETAIND_API_TOKEN"` // if empty, only this machine is served
	APITokenFile      string        `envconfig:"RETAIND_API_TOKEN_FILE"`
	WebhookURL        string        `envconfig:"RETAIND_WEBHOOK_URL"`
	WebhookSecret     string        `envconfig:"RETAIND_WEBHOOK_SECRET"`
	WebhookSecretFile string        `envconfig:"RETAIND_WEBHOOK_SECRET_FILE"`
	LogLevel          string        `envconfig:"RETAIND_LOG_LEVEL"`
	LogFormat         string        `envconfig:"RETAIND_LOG_FORMAT"`

	hasDefaults bool
}

// DefaultConfig returns the defaults of the retaind binary. They name no
// database and no model.
func DefaultConfig() Config {
	const day = 24 * time.Hour
	retries := policy.Default()
	return Config{
		Migrate:        true,
		NATSAPI:        true,
		LinkCheck:      defaultLinkCheck,
		CreateStreams:  true,
		StreamReplicas: 1,
		MaskSecrets:    true,

		LLMTimeout:         2 * time.Minute,
		LLMContextTokens:   16384,
		LLMMaxOutputTokens: 4096,
		LLMBatch:           40,

		BackoffBase:     retries.BackoffBase,
		BackoffCap:      retries.BackoffCap,
		ExtractAttempts: retries.ExtractAttempts,
		TaskRetries:     retries.TaskRetries,
		TaskRetryDelay:  retries.TaskRetryDelay,
		BreakerFailures: retries.BreakerFailures,
		ProbeInterval:   retries.ProbeInterval,
		AutoReplays:     retries.AutoReplays,
		BankWasteTokens: retries.BankWasteTokens,
		Lease:           retries.Lease,
		DedupWindow:     day,

		Workers:      16,
		DrainTimeout: 25 * time.Second,
		HTTPAddr:     "127.0.0.1:8377",
		LogLevel:     "info",
		LogFormat:    "auto",

		hasDefaults: true,
	}
}

// ConfigFromEnv returns [DefaultConfig] with the values of the environment
// variables that are set and not empty. The error names each value that is out of
// range. What you may still supply, such as the model and the servers, is left for
// [New] to check.
func ConfigFromEnv() (Config, error) {
	c := DefaultConfig()
	if err := env.Read(&c); err != nil {
		return c, err
	}
	return c, c.check()
}

package server

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
)

var streamName = regexp.MustCompile(`^[^.*>\s/\\]*$`)

// check names every setting that is out of range, and normalizes the NATS subjects.
func (c *Config) check() error {
	if !c.hasDefaults {
		return errors.New("a server.Config must start from DefaultConfig or ConfigFromEnv")
	}
	if err := c.NATS.checkSubjects(); err != nil {
		return err
	}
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
		{"LLM_TIMEOUT", c.LLMTimeout, time.Millisecond},
		{"BATCH_WAIT", c.BatchWait, 0},
		{"BACKOFF_BASE", c.BackoffBase, time.Millisecond},
		{"TASK_RETRY_DELAY", c.TaskRetryDelay, time.Millisecond},
		{"PROBE_INTERVAL", c.ProbeInterval, 10 * time.Millisecond},
		{"LINK_CHECK", c.LinkCheck, 100 * time.Millisecond},
		{"LEASE", c.Lease, 100 * time.Millisecond},
		{"DRAIN_TIMEOUT", c.DrainTimeout, time.Millisecond},
		{"DEDUP_WINDOW", c.DedupWindow, time.Millisecond},
		{"KEEP_REJECTED", *cmp.Or(c.KeepRejected, new(time.Second)), time.Second},
		{"KEEP_OUTCOMES", *cmp.Or(c.KeepOutcomes, new(time.Second)), time.Second},
		{"KEEP_LEDGER", *cmp.Or(c.KeepLedger, new(time.Second)), time.Second},
	} {
		need(d.value >= d.least, d.variable, "at least "+d.least.String())
	}
	for _, n := range []struct {
		variable           string
		value, least, most int
	}{
		{"LLM_CONTEXT_TOKENS", c.LLMContextTokens, 1024, 1 << 24},
		{"LLM_MAX_OUTPUT_TOKENS", c.LLMMaxOutputTokens, 128, 1 << 24},
		{"LLM_BATCH", c.LLMBatch, 1, 500},
		{"LLM_MAX_IN_FLIGHT", *cmp.Or(c.LLMMaxInFlight, new(0)), 0, 1_000_000},
		{"EMBED_DIMENSIONS", c.EmbedDimensions, 0, 16_000},
		{"EXTRACT_ATTEMPTS", c.ExtractAttempts, 1, 1000},
		{"TASK_RETRIES", c.TaskRetries, 0, 1000},
		{"BREAKER_FAILURES", c.BreakerFailures, 0, 1_000_000},
		{"AUTO_REPLAYS", c.AutoReplays, 0, 1000},
		{"WORKERS", c.Workers, 1, 4096},
		{"STREAM_REPLICAS", c.StreamReplicas, 1, 5},
	} {
		need(n.least <= n.value && n.value <= n.most, n.variable, fmt.Sprintf("from %d to %d", n.least, n.most))
	}
	price := func(p float64) bool { return p >= 0 && !math.IsInf(p, 0) }
	need(price(c.LLMInputPrice), "LLM_INPUT_PRICE", "0 or more")
	need(price(c.LLMOutputPrice), "LLM_OUTPUT_PRICE", "0 or more")
	need(c.DailyTokens == nil || *c.DailyTokens >= 0, "DAILY_TOKENS", "0, for no limit, or more")
	need(c.BankDailyTokens == nil || *c.BankDailyTokens >= 0, "BANK_DAILY_TOKENS", "0, for no limit, or more")
	need(c.BankWasteTokens >= 0, "BANK_WASTE_TOKENS", "0, for no limit, or more")
	need(c.StreamMaxBytes == 0 || c.StreamMaxBytes >= 1<<20, "STREAM_MAX_BYTES", "0, for no limit, or at least 1048576")
	need(c.OutcomesMaxBytes == 0 || c.OutcomesMaxBytes >= 1<<20, "OUTCOMES_MAX_BYTES", "0, for the default, or at least 1048576")
	need(c.KeepStored == nil || *c.KeepStored == 0 || *c.KeepStored >= time.Second, "KEEP_STORED", "0, to keep nothing, or at least 1s")
	need(c.StoredMaxBytes == 0 || c.StoredMaxBytes >= 16<<20, "STORED_MAX_BYTES", "at least 16777216")
	need(c.BackoffCap >= c.BackoffBase, "BACKOFF_CAP", "at least RETAIND_BACKOFF_BASE")

	const webURL = "a URL that starts with http:// or https:// and has no spaces"
	need(isWebURL(c.LLMBaseURL), "LLM_BASE_URL", webURL)
	need(isWebURL(c.EmbedBaseURL), "EMBED_BASE_URL", webURL)
	need(isWebURL(c.WebhookURL), "WEBHOOK_URL", webURL)
	need(c.WebhookURL == "" || c.webhookSecret().IsSet(), "WEBHOOK_SECRET", "set, since RETAIND_WEBHOOK_URL is")
	need(c.EmbedBaseURL == "" || c.EmbedModel != "", "EMBED_MODEL", "set, since RETAIND_EMBED_BASE_URL is")
	need(c.Embedder == nil || c.EmbedModel != "", "EMBED_MODEL", "set, to name the vectors of Config.Embedder")
	need(c.LLMBaseURL == "" || c.LLMModel != "" || c.EmbedModel != "", "LLM_MODEL", "set, since RETAIND_LLM_BASE_URL is")
	need(isWebURL(c.LLMFallbackBaseURL), "LLM_FALLBACK_BASE_URL", webURL)
	need(c.LLMFallbackModel != "" || c.LLMFallbackBaseURL+c.LLMFallbackExtraBody == "" && !c.fallbackKey().IsSet(),
		"LLM_FALLBACK_MODEL", "set, since other settings of the fallback are")
	if _, err := parseExtraBody(c.LLMExtraBody); err != nil {
		problems = append(problems, fmt.Errorf("RETAIND_LLM_EXTRA_BODY: %w", err))
	}
	if _, err := parseExtraBody(c.LLMFallbackExtraBody); err != nil {
		problems = append(problems, fmt.Errorf("RETAIND_LLM_FALLBACK_EXTRA_BODY: %w", err))
	}
	_, pricesErr := parsePrices(c.LLMPrices)
	problems = append(problems, pricesErr, checkSecrets(c.llmKey(), c.fallbackKey(), c.embedKey(), c.apiToken(), c.webhookSecret(), c.databaseURL()))
	if err := c.SourceMap.Check(); err != nil {
		problems = append(problems, fmt.Errorf("RETAIND_SOURCE_MAP: %w", err))
	}
	need(streamName.MatchString(c.SourceStream), "SOURCE_STREAM", "the name of a stream")
	need(c.NATS.SourcePrefix == "" || c.SourceStream != "", "SOURCE_STREAM", "set, since RETAIND_SOURCE_PREFIX is")
	need(slices.Contains([]string{"debug", "info", "warn", "error"}, strings.ToLower(c.LogLevel)), "LOG_LEVEL", "debug, info, warn or error")
	need(c.LogFormat == "auto" || c.LogFormat == "json" || c.LogFormat == "text", "LOG_FORMAT", "auto, json or text")
	return errors.Join(problems...)
}

// isWebURL accepts the empty string, which is a URL that isn't set.
func isWebURL(s string) bool {
	u, err := url.Parse(s)
	return s == "" || err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && !strings.ContainsFunc(s, unicode.IsSpace)
}

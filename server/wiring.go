package server

import (
	"context"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/trace"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/internal/telemetry"
	"github.com/retaind/retaind/internal/version"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

// closers release what this package opened. What the caller supplied is never added.
type closers []func()

func (c *closers) add(closer func()) { *c = append(*c, closer) }

func (c *closers) close() {
	for _, closer := range slices.Backward(*c) {
		closer()
	}
}

// workerConfig hands the settings to the worker. It has no servers and no models yet.
func (c Config) workerConfig() consumer.Config {
	return consumer.Config{
		Migrate: c.Migrate, ModelTimeout: c.LLMTimeout, Batch: c.LLMBatch, BatchWait: c.BatchWait, Slots: c.Workers, DrainTimeout: c.DrainTimeout,
		KeepStored: c.KeepStored, StoredMaxBytes: c.StoredMaxBytes, LinkCheck: c.LinkCheck,
		Streams: consumer.Streams{
			Namespace: string(c.NATS.Namespace), Replicas: c.StreamReplicas, MaxBytes: c.StreamMaxBytes, Existing: !c.CreateStreams,
			Source: c.SourceStream, Prefix: c.NATS.SourcePrefix, Map: c.SourceMap, AcceptLoss: c.SourceAcceptLoss, OutcomeMaxBytes: c.OutcomesMaxBytes,
		},
		Environment: persistence.Environment{
			DailyTokens: c.DailyTokens, BankDailyTokens: c.BankDailyTokens, MaxInFlight: c.LLMMaxInFlight,
			KeepRejected: c.KeepRejected, KeepOutcomes: c.KeepOutcomes, KeepLedger: c.KeepLedger,
		},
		Rules: persistence.Rules{
			Policy: policy.Policy{
				BackoffBase: c.BackoffBase, BackoffCap: c.BackoffCap, ExtractAttempts: c.ExtractAttempts,
				TaskRetries: c.TaskRetries, TaskRetryDelay: c.TaskRetryDelay, BreakerFailures: c.BreakerFailures,
				ProbeInterval: c.ProbeInterval, AutoReplays: c.AutoReplays, Lease: c.Lease, BankWasteTokens: c.BankWasteTokens,
			},
			DedupWindow: c.DedupWindow, InputPrice: c.LLMInputPrice, OutputPrice: c.LLMOutputPrice, FailLoudly: c.FailLoudly,
			KeepSecrets: !c.MaskSecrets,
		},
		Webhook: consumer.Webhook{URL: c.WebhookURL, Secret: c.WebhookSecret},
		Log:     c.Logger(),
	}
}

// openJetStream calls connect only if the caller supplied no connection.
func (c Config) openJetStream(connect func(zerolog.Logger) (jetstream.JetStream, error), opened *closers) (jetstream.JetStream, error) {
	if c.Conn != nil {
		js, err := c.NATS.jetStream(c.Conn)
		if err != nil {
			return nil, err
		}
		opened.add(js.CleanupPublisher) // Its subscription would outlive the server.
		return js, nil
	}
	js, err := connect(c.Logger())
	if err != nil {
		return nil, err
	}
	opened.add(js.Conn().Close)
	return js, nil
}

func (c Config) openTracing(ctx context.Context, opened *closers) (trace.TracerProvider, error) {
	if c.Tracing != nil {
		return c.Tracing, nil
	}
	provider, stop, err := telemetry.Tracing(ctx, version.String(), c.Logger())
	if err != nil {
		return nil, err
	}
	opened.add(stop)
	return provider, nil
}

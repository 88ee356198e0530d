package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/internal/api"
	"github.com/retaind/retaind/internal/telemetry"
	"github.com/retaind/retaind/model/builtin"
	"github.com/retaind/retaind/model/openai"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

// A service is a worker with everything that it is wired to.
type service struct {
	settings settings
	log      zerolog.Logger
	store    *persistence.Store
	js       jetstream.JetStream
	registry *prometheus.Registry
	worker   *consumer.Worker
	closers  []func()
}

// newService wires a worker. It waits for no server, so the caller must close it.
func newService(ctx context.Context, s settings, log zerolog.Logger) (_ *service, err error) {
	v := &service{settings: s, log: log, registry: prometheus.NewRegistry()}
	defer func() {
		if err != nil {
			v.close()
		}
	}()
	if v.store, err = openStore(ctx, s); err != nil {
		return nil, err
	}
	v.closers = append(v.closers, v.store.Close)
	if v.js, err = waitForNATS(s.NATS, log); err != nil {
		return nil, err
	}
	v.closers = append(v.closers, v.js.Conn().Close)

	config := s.workerConfig()
	config.Store, config.JetStream, config.Log, config.Metrics = v.store, v.js, log, v.registry
	var stopTracing func()
	if config.Tracing, stopTracing, err = telemetry.Tracing(ctx, version(), log); err != nil {
		return nil, err
	}
	v.closers = append(v.closers, stopTracing)
	v.addModels(&config)
	if v.worker, err = consumer.New(config); err != nil {
		return nil, err
	}
	return v, nil
}

func openStore(ctx context.Context, s settings) (*persistence.Store, error) {
	if s.DatabaseURL == "" {
		return nil, errors.New("DATABASE_URL must be set, as in postgres://user:password@host:5432/database; `retaind dev` needs none")
	}
	store, err := persistence.Open(ctx, s.DatabaseURL)
	if err != nil {
		return nil, fmt.Errorf("DATABASE_URL: %w", err)
	}
	return store, nil
}

// waitForNATS makes a connection that outlasts the server's absence, and says
// so. Credentials that are refused stop a start, and later on are retried.
func waitForNATS(s natsSettings, log zerolog.Logger) (jetstream.JetStream, error) {
	log = log.With().Str("nats", s.address()).Logger()
	opts := []nats.Option{
		nats.NoCallbacksAfterClientClose(),
		nats.ReconnectErrHandler(func(_ *nats.Conn, err error) { log.Warn().Err(err).Msg("can't connect to NATS; retrying") }),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { log.Warn().Err(err).Msg("lost the connection to NATS; retrying") }),
		nats.ReconnectHandler(func(*nats.Conn) { log.Info().Msg("connected to NATS") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Error().Err(err).Msg("NATS reports an error") }),
	}
	js, err := s.connect(opts...)
	switch {
	case err == nil:
		return js, nil
	case errors.Is(err, nats.ErrAuthorization), errors.Is(err, nats.ErrAuthExpired), errors.Is(err, nats.ErrAuthRevoked):
		return nil, fmt.Errorf("%w; check the credentials in NATS_URL, NATS_CREDS, NATS_NKEY, NATS_TOKEN, or NATS_USER and NATS_PASSWORD", err)
	default:
		return s.connect(append(opts, nats.RetryOnFailedConnect(true))...)
	}
}

func (s settings) workerConfig() consumer.Config {
	return consumer.Config{
		Migrate: s.Migrate, ModelTimeout: s.Timeout, Batch: s.Batch, Slots: s.Workers, DrainTimeout: s.DrainTimeout,
		Streams: consumer.Streams{
			Namespace: string(s.NATS.Namespace), Replicas: s.StreamReplicas, MaxBytes: s.StreamMaxBytes, Existing: !s.CreateStreams,
			Source: s.SourceStream, Prefix: s.NATS.SourcePrefix, AcceptLoss: s.SourceAcceptLoss,
		},
		Limits: &policy.Limits{DailyTokens: s.DailyTokens, BankDailyTokens: s.BankDailyTokens, MaxInFlight: s.MaxInFlight},
		Rules: persistence.Rules{
			Policy: policy.Policy{
				BackoffBase: s.BackoffBase, BackoffCap: s.BackoffCap, ExtractAttempts: s.ExtractAttempts,
				TaskRetries: s.TaskRetries, TaskRetryDelay: s.TaskRetryDelay, BreakerFailures: s.BreakerFailures,
				ProbeInterval: s.ProbeInterval, AutoReplays: s.AutoReplays, Lease: s.Lease,
			},
			DedupWindow: s.DedupWindow, InputPrice: s.InputPrice, OutputPrice: s.OutputPrice, FailLoudly: s.FailLoudly,
		},
		Webhook:   consumer.Webhook{URL: s.WebhookURL, Secret: s.WebhookSecret},
		Retention: persistence.Retention{Rejections: s.KeepRejected, Outcomes: s.KeepOutcomes, Ledger: s.KeepLedger},
	}
}

func (v *service) addModels(config *consumer.Config) {
	s := v.settings
	config.Model = builtin.Model{}
	if s.Model != builtin.Name {
		model := openai.New(openai.Config{
			BaseURL: s.BaseURL, APIKey: s.APIKey, Model: s.Model, Timeout: s.Timeout,
			ContextTokens: s.ContextTokens, MaxOutputTokens: s.MaxOutputTokens, Log: v.log,
		})
		config.Model, v.closers = model, append(v.closers, model.Close)
	}
	if s.EmbedModel == "" {
		return
	}
	endpoint := openai.Config{BaseURL: s.EmbedBaseURL, APIKey: s.EmbedAPIKey, Model: s.EmbedModel, Timeout: s.Timeout, Log: v.log}
	if s.EmbedBaseURL == "" || s.EmbedBaseURL == s.BaseURL { // the model's key goes to no other server
		endpoint.BaseURL, endpoint.APIKey = s.BaseURL, cmp.Or(s.EmbedAPIKey, s.APIKey)
	}
	embedder := openai.NewEmbedder(endpoint)
	config.Embedding = consumer.Embedding{Embedder: embedder, Model: s.EmbedModel, Dimensions: s.EmbedDimensions}
	v.closers = append(v.closers, embedder.Close)
}

func (v *service) close() {
	for _, closer := range v.closers {
		closer()
	}
}

// run serves HTTP and works until ctx ends, and calls ready, with the API's
// URL, once both are under way.
func (v *service) run(ctx context.Context, ready func(ctx context.Context, url string) error) error {
	listener, err := api.Listen(v.settings.HTTPAddr, v.settings.APIToken)
	if err != nil {
		return err
	}
	v.registry.MustRegister(
		telemetry.Fleet{Store: v.store, Worker: v.worker},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	handler := api.New(api.Config{
		Store: v.store, Worker: v.worker, JetStream: v.js, Namespace: v.settings.NATS.Namespace, RetainPrefix: v.settings.NATS.SourcePrefix,
		Token: v.settings.APIToken, Metrics: promhttp.HandlerFor(v.registry, promhttp.HandlerOpts{}), Log: v.log,
	})

	group, ctx := errgroup.WithContext(ctx)
	// The API outlasts the drain, or a liveness probe might cut that short.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	group.Go(func() error { return api.Serve(serving, listener, handler) })
	group.Go(func() error {
		defer stopServing()
		return v.worker.Run(ctx)
	})
	group.Go(func() error {
		select {
		case <-ctx.Done():
			return nil
		case <-v.worker.Started():
		}
		url := localURL(listener.Addr().String())
		v.log.Info().Str("version", version()).Str("url", url).Str("model", v.settings.Model).Msg("ready")
		return ready(ctx, url)
	})
	return group.Wait()
}

// localURL is how this machine reaches a server that listens on addr.
func localURL(addr string) string {
	if host, port, err := net.SplitHostPort(addr); err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		addr = net.JoinHostPort("127.0.0.1", port)
	}
	return "http://" + addr
}

package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/retaind/retaind/client"
	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/internal/api"
	"github.com/retaind/retaind/internal/auth"
	"github.com/retaind/retaind/internal/telemetry"
	"github.com/retaind/retaind/internal/version"
)

// A Server is a worker with its HTTP API. Its methods are safe for concurrent use.
type Server struct {
	log       zerolog.Logger
	modelName string
	worker    *consumer.Worker
	keys      *auth.Keyring
	handler   http.Handler
	client    *client.Client
	listener  net.Listener // nil if there is no HTTPAddr

	// serveNATS is nil if requests on NATS are turned off.
	serveNATS func() (stop func(), _ error)
	ready     chan struct{}

	ran       atomic.Bool
	opened    closers
	closeOnce sync.Once
}

// New checks c and returns a server that is ready to [Server.Run]. NATS and
// Postgres may be down, since Run waits for them. The caller must Close the server.
func New(ctx context.Context, c Config) (_ *Server, err error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	if c.Model == nil && c.LLMModel == "" {
		return nil, errors.New("RETAIND_LLM_MODEL must name a model, or be builtin for the rule-based one")
	}
	c.Log = new(c.Logger())
	s := &Server{log: *c.Log, modelName: c.LLMModel, ready: make(chan struct{})}
	if c.Model != nil {
		s.modelName = fmt.Sprintf("%T", c.Model)
	}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()

	config := c.workerConfig()
	if err := c.addModels(&config, &s.opened); err != nil {
		return nil, err
	}
	if config.WebhookSecret, err = c.webhookSecret().Watch(config.Log); err != nil {
		return nil, err
	}
	if config.Store, err = c.openStore(ctx, &s.opened); err != nil {
		return nil, err
	}
	if config.JetStream, err = c.openJetStream(c.connectOrRetry, &s.opened); err != nil {
		return nil, err
	}
	if config.Tracing, err = c.openTracing(ctx, &s.opened); err != nil {
		return nil, err
	}
	registry := prometheus.NewRegistry()
	config.Metrics = registry
	if s.worker, err = consumer.New(config); err != nil {
		return nil, err
	}
	registry.MustRegister(
		telemetry.Fleet{Store: config.Store, Worker: s.worker},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	token, err := c.apiToken().Watch(s.log)
	if err != nil {
		return nil, err
	}
	s.keys = auth.NewKeyring(config.Store, s.worker)
	s.handler = followToken(token, func(token string) http.Handler {
		return api.New(api.Config{
			Store: config.Store, Worker: s.worker, JetStream: config.JetStream, Namespace: c.NATS.Namespace, RetainPrefix: c.NATS.SourcePrefix,
			Token: token, Keys: s.keys, Metrics: promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), Log: s.log,
		})
	})
	if c.NATSAPI {
		s.serveNATS = func() (func(), error) {
			return api.ServeNATS(api.Config{Store: config.Store, Worker: s.worker, JetStream: config.JetStream, Namespace: c.NATS.Namespace, Log: s.log})
		}
	}
	if s.client, err = c.newClient(config.JetStream, s.handler, token); err != nil {
		return nil, err
	}
	if c.HTTPAddr != "" {
		if s.listener, err = api.Listen(c.HTTPAddr, token()); err != nil {
			return nil, err
		}
		s.opened.add(func() { _ = s.listener.Close() }) // Run closes it too, if it is called.
	}
	return s, nil
}

// Run works, and serves HTTP at [Config.HTTPAddr], until ctx ends. It then takes
// no new work, gives model calls under way [Config.DrainTimeout] to finish, and
// returns nil. It waits out outages of NATS, Postgres and the model, and fails only
// where waiting can't help, as with a wrong password. A server runs once.
func (s *Server) Run(ctx context.Context) error {
	if s.ran.Swap(true) {
		return errors.New("this server has already been run or closed; make a new one")
	}
	group, ctx := errgroup.WithContext(ctx)
	// The API stays up while the worker drains, or a liveness probe might cut that short.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	if s.listener != nil {
		group.Go(func() error { return api.Serve(serving, s.listener, s.handler) })
	}
	group.Go(func() error { s.keys.KeepFresh(serving); return nil })
	group.Go(func() error {
		defer stopServing()
		return s.worker.Run(ctx)
	})
	group.Go(func() error { return s.whileReady(ctx) })
	return group.Wait()
}

// whileReady takes requests from NATS only between the worker's start and its drain, so
// that they go to the other workers before and after.
func (s *Server) whileReady(ctx context.Context) error {
	select {
	case <-s.worker.Started():
	case <-ctx.Done():
		return nil
	}
	if s.serveNATS != nil {
		stop, err := s.serveNATS()
		if err != nil {
			return err
		}
		defer stop()
	}
	close(s.ready)
	s.log.Info().Str("version", version.String()).Str("url", s.URL()).Str("model", s.modelName).Msg("ready")
	<-ctx.Done()
	return nil
}

// Ready is closed once Run has reached both servers and the schema and streams
// exist. It stays open if Run returns before that, so wait for both.
func (s *Server) Ready() <-chan struct{} { return s.ready }

// Handler serves the API under /v1, MCP under /mcp, the dashboard at /, and /metrics, /livez and
// /readyz. The dashboard's links assume that it is mounted at the root. With no
// [Config.APIToken] it refuses requests from other machines.
func (s *Server) Handler() http.Handler { return s.handler }

// Client returns a client that publishes on the server's NATS connection and
// calls its API directly, with no port. Use it once the server is [Server.Ready].
func (s *Server) Client() *client.Client { return s.client }

// URL is where this machine reaches the API, or empty if there is no [Config.HTTPAddr].
func (s *Server) URL() string {
	if s.listener == nil {
		return ""
	}
	return api.LocalURL(s.listener.Addr().String())
}

// Close releases what [New] opened, and nothing that the caller supplied. If Run
// was called, it must have returned. Calling Close again does nothing.
func (s *Server) Close() {
	s.ran.Store(true)
	s.closeOnce.Do(s.opened.close)
}

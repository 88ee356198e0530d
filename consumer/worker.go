package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
	"golang.org/x/sync/semaphore"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

// Config describes a worker. Store, JetStream and Model are required; for the
// rest, zero means the default, or off.
type Config struct {
	Store     *persistence.Store
	JetStream jetstream.JetStream
	Streams   Streams
	// Migrate brings the schema up to date at start.
	Migrate bool

	Model memory.Model
	// ModelTimeout is the longest that Model takes over a call. Default 2 minutes.
	ModelTimeout time.Duration
	// Batch is the most chunks or facts in one call. Default 40.
	Batch int
	// Slots is how many rounds, and so model calls, may run at once. Default 16.
	Slots int
	// Limits become those of the whole fleet when the worker starts.
	Limits policy.Limits
	// Rules default to [policy.Default] and a dedup window of a day. Their
	// Webhooks and Embeddings follow from Webhook and Embedding.
	Rules persistence.Rules

	Embedding Embedding
	Webhook   Webhook
	// Retention defaults to 30 days for rejections, 7 for outcomes and 90 for the ledger.
	Retention persistence.Retention
	// DrainTimeout is how long calls may go on once Run is told to stop. Default 25 seconds.
	DrainTimeout time.Duration

	Log     zerolog.Logger
	Metrics prometheus.Registerer
	Tracing trace.TracerProvider
}

// A Worker does a share of the fleet's work. Any number may run at once.
type Worker struct {
	config  Config
	policy  policy.Policy
	store   *persistence.Store
	writer  *persistence.Writer
	broker  *broker
	log     zerolog.Logger
	metrics *metrics
	tracer  trace.Tracer

	kinds map[policy.Kind]kind
	gate  *gate
	// line is where rounds queue while the fleet has no room for another call.
	line      *semaphore.Weighted
	waiting   atomic.Int64
	committed signal // there may be outcomes to relay

	probeSize  memory.Usage
	dimensions atomic.Int64 // of vectors; 0 until known
	started    chan struct{}
	abort      context.CancelCauseFunc
}

// A kind is how this worker runs one kind of operation.
type kind struct {
	slots *slots
	// tasks is how many tasks the next round should load.
	tasks func() int
	// round fills r.Calls. An error means that Postgres failed it.
	round func(t *turn) error
}

const day = 24 * time.Hour

// New returns a worker that is ready to [Worker.Run].
func New(c Config) (*Worker, error) {
	if c.Store == nil || c.JetStream == nil || c.Model == nil {
		return nil, errors.New("a worker needs a store, a JetStream and a model")
	}
	c.ModelTimeout, c.DrainTimeout = cmp.Or(c.ModelTimeout, 2*time.Minute), cmp.Or(c.DrainTimeout, 25*time.Second)
	c.Batch, c.Slots = cmp.Or(c.Batch, 40), cmp.Or(c.Slots, 16)
	c.Rules.Policy, c.Rules.DedupWindow = cmp.Or(c.Rules.Policy, policy.Default()), cmp.Or(c.Rules.DedupWindow, day)
	c.Rules.Webhooks, c.Rules.Embeddings = c.Webhook.URL != "", c.Embedding.Embedder != nil
	c.Retention = persistence.Retention{
		Rejections: cmp.Or(c.Retention.Rejections, 30*day),
		Outcomes:   cmp.Or(c.Retention.Outcomes, 7*day),
		Ledger:     cmp.Or(c.Retention.Ledger, 90*day),
	}
	if c.Tracing == nil {
		c.Tracing = noop.NewTracerProvider()
	}

	w := &Worker{
		config: c, policy: c.Rules.Policy, store: c.Store, writer: c.Store.Writer(c.Rules), broker: newBroker(c), log: c.Log,
		tracer: c.Tracing.Tracer("github.com/retaind/retaind/consumer"),
		gate:   newGate(), line: semaphore.NewWeighted(1), committed: newSignal(), started: make(chan struct{}),
	}
	w.probeSize, _ = c.Model.Size(memory.Prompt{Task: memory.Probe})
	shared := newSlots(c.Slots)
	w.metrics = newMetrics(c.Metrics, shared)
	exactly := func(n int) func() int { return func() int { return n } }
	w.kinds = map[policy.Kind]kind{
		policy.Extract:     {shared, func() int { return c.Batch * (1 + shared.spare()) }, w.extract},
		policy.Consolidate: {shared, exactly(c.Batch), w.consolidate},
		policy.Refresh:     {shared, exactly(1), w.refresh},
	}
	// These wait on other servers, so each has slots that the model's work doesn't need.
	if c.Rules.Embeddings {
		w.kinds[policy.Embed] = kind{newSlots(c.Slots), exactly(c.Batch), w.embed}
	}
	if c.Rules.Webhooks {
		sender, err := newSender(c.Webhook)
		if err != nil {
			return nil, err
		}
		w.kinds[policy.Webhook] = kind{newSlots(c.Slots), exactly(webhooksAtOnce), sender.round}
	}
	return w, nil
}

// Started is closed once Run has reached both servers and is about to take work.
func (w *Worker) Started() <-chan struct{} { return w.started }

// Run works until ctx ends, and then drains: it takes nothing new, lets its
// rounds finish, and refunds those that outlast the drain timeout. It waits for
// servers that are away, and returns an error only if waiting can't help. Call it once.
func (w *Worker) Run(parent context.Context) error {
	ctx, abort := context.WithCancelCause(parent)
	defer abort(nil)
	w.abort = abort
	if err := w.start(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	close(w.started)

	// Work in hand outlives ctx by the drain timeout.
	work, interrupt := context.WithCancel(context.WithoutCancel(ctx))
	defer interrupt()
	var loops sync.WaitGroup
	loops.Go(func() { w.intake(ctx) })
	loops.Go(func() { w.watch(ctx) })
	loops.Go(func() { w.sweep(ctx) })
	loops.Go(func() { w.relay(ctx) })
	for name, k := range w.kinds {
		loops.Go(func() { w.serve(ctx, work, name, k) })
	}
	<-ctx.Done()
	defer time.AfterFunc(w.config.DrainTimeout, interrupt).Stop()
	loops.Wait()
	w.relayLast(context.WithoutCancel(work))

	if fatal, ok := errors.AsType[*policy.Failure](context.Cause(ctx)); ok {
		return fmt.Errorf("an extraction would have been given up, and RETAIND_FAIL_LOUDLY is set; its event stays pending: %w", fatal)
	}
	return nil
}

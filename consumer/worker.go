package consumer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/semaphore"

	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

// A Worker does a share of the fleet's work. Any number may run at once.
type Worker struct {
	config  Config
	policy  policy.Policy
	store   *persistence.Store
	writer  *persistence.Writer
	broker  *broker
	journal *journal
	log     zerolog.Logger
	metrics *metrics
	tracer  trace.Tracer

	kinds map[policy.Kind]*kind
	// slots are shared by the kinds that call the model.
	slots *slots
	// providers are all that it calls. The others pick from them, in order of preference.
	providers, extractors, consolidators []*provider
	embedder                             *provider
	gate                                 *gate
	// line is where rounds queue while the fleet has no room for another call.
	line      *semaphore.Weighted
	waiting   atomic.Int64
	committed signal // there may be outcomes to relay
	unsent    chan persistence.Request
	searched  chan string // banks that may need an index of their vectors

	progress   progress
	dimensions atomic.Int64 // of vectors; 0 until known
	started    chan struct{}
	abort      context.CancelCauseFunc
}

// New returns a worker that is ready to [Worker.Run].
func New(c Config) (*Worker, error) {
	if err := c.complete(); err != nil {
		return nil, err
	}
	w := &Worker{
		config: c, policy: c.Rules.Policy, store: c.Store, broker: newBroker(c), log: c.Log,
		tracer: c.Tracing.Tracer("github.com/retaind/retaind/consumer"),
		kinds:  map[policy.Kind]*kind{}, slots: newSlots(c.Slots),
		gate: newGate(), line: semaphore.NewWeighted(1), committed: newSignal(), started: make(chan struct{}),
	}
	w.journal = newJournal(w)
	w.config.Rules.Journal = w.journal
	w.writer = c.Store.Writer(w.config.Rules)
	w.unsent = make(chan persistence.Request, mostUnsent)
	w.searched = make(chan string)
	w.addProviders()
	w.metrics = newMetrics(c.Metrics, w.slots)
	for name, newKind := range kinds {
		k, err := newKind(w)
		if err != nil {
			return nil, err
		}
		if k == nil {
			continue
		}
		w.kinds[name] = k
		for _, p := range k.providers {
			p.kinds = append(p.kinds, name)
		}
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
	loops.Go(func() { w.takeIn(ctx, work) })
	for _, p := range w.providers {
		loops.Go(func() { w.watch(ctx, p) })
	}
	loops.Go(func() { w.checkpoint(ctx) })
	loops.Go(func() { w.sweep(ctx) })
	loops.Go(func() { w.resend(ctx) })
	loops.Go(func() { w.watchProgress(ctx) })
	loops.Go(func() { w.reindex(ctx) })
	loops.Go(func() { w.indexVectors(ctx) })
	loops.Go(func() { w.prune(ctx) })
	loops.Go(func() { w.releaseBatches(ctx) })
	loops.Go(func() { w.relay(ctx) })
	shared := map[*slots]bool{}
	for name, k := range w.kinds {
		loops.Go(func() { w.serve(ctx, work, name, k) })
		if !shared[k.slots] {
			shared[k.slots] = true
			loops.Go(func() { w.shareSlots(ctx, work, k.slots) })
		}
	}
	<-ctx.Done()
	defer time.AfterFunc(w.config.DrainTimeout, interrupt).Stop()
	loops.Wait()
	w.relayLast(context.WithoutCancel(work))
	w.checkpointLast(context.WithoutCancel(work))

	if fatal, ok := errors.AsType[*policy.Failure](context.Cause(ctx)); ok {
		return fmt.Errorf("an extraction would have been given up, and RETAIND_FAIL_LOUDLY is set; its event stays pending: %w", fatal)
	}
	return nil
}

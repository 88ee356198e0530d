package main

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

// dailyTokens is a budget that is enforced, as it is by default, and never reached.
const dailyTokens = 1 << 40

// An instance is one retaind worker, with connections of its own.
type instance struct {
	*consumer.Worker
	site      *site
	store     *persistence.Store
	publisher jetstream.JetStream
}

// newInstance returns a worker whose streams exist, and which is not yet running.
func (s *site) newInstance(ctx context.Context, c consumer.Config) (_ *instance, err error) {
	in := &instance{site: s}
	if in.store, err = s.openStore(ctx); err != nil {
		return nil, err
	}
	if in.publisher, err = s.connect(ctx); err != nil {
		return nil, err
	}
	if c.JetStream, err = s.connect(ctx); err != nil {
		return nil, err
	}
	c.Store, c.Limits, c.Log = in.store, &policy.Limits{DailyTokens: dailyTokens}, zerolog.New(s.progress).Level(zerolog.ErrorLevel)
	if in.Worker, err = consumer.New(c); err != nil {
		return nil, err
	}
	return in, in.Prepare(ctx)
}

// start runs the worker until its site closes.
func (in *instance) start(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() { ended <- in.Run(ctx) }()
	select {
	case <-in.Started():
		in.site.onClose(func() error { stop(); return <-ended })
		return nil
	case err := <-ended:
		stop()
		return errors.Join(errors.New("the worker did not start"), err)
	}
}

// startFleet runs n workers, and returns one of them.
func (s *site) startFleet(ctx context.Context, model memory.Model, slots, n int) (in *instance, err error) {
	for range n {
		if in, err = s.newInstance(ctx, consumer.Config{Model: model, Slots: slots, Batch: batchSize}); err != nil {
			return nil, err
		}
		if err := in.start(ctx); err != nil {
			return nil, err
		}
	}
	return in, nil
}

func (in *instance) publish(ctx context.Context, messages iter.Seq[message]) error {
	return publish(ctx, in.publisher, messages)
}

// A metered is a fleet in this process, as a [pipeline].
type metered struct {
	*instance
	*meter
}

func (m metered) done(ctx context.Context, events int) (bool, error) {
	if !m.sawAll(events) {
		return false, nil
	}
	return m.site.isEmpty(ctx, "tasks")
}

// awaitStored waits until all that was published is in Postgres.
func (in *instance) awaitStored(ctx context.Context) error {
	return await(ctx, "intake", 10*time.Millisecond, func() (bool, error) {
		waiting, _, err := in.Backlog(ctx)
		return waiting == 0, err
	})
}

// awaitIdle waits until all that was published has been through every stage.
func (in *instance) awaitIdle(ctx context.Context) error {
	if err := in.awaitStored(ctx); err != nil {
		return err
	}
	return await(ctx, "the last task", 50*time.Millisecond, func() (bool, error) {
		return in.site.isEmpty(ctx, "tasks WHERE gave_up_at IS NULL")
	})
}

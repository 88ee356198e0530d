package main

import (
	"context"
	"iter"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/retaind/retaind/client"
)

// A servedPipeline is the shipped binary, with NATS as processes of their own.
type servedPipeline struct {
	process
	site      *site
	publisher jetstream.JetStream
	// before is how many events were ingested when it started.
	before int
}

func (s *site) startServed(ctx context.Context, b broker, settings ...string) (p *servedPipeline, err error) {
	p = &servedPipeline{site: s}
	if p.before, err = s.ingested(ctx); err != nil {
		return nil, err
	}
	if err := s.startBroker(ctx, b); err != nil {
		return nil, err
	}
	if p.publisher, err = s.connect(ctx); err != nil {
		return nil, err
	}
	p.process, err = s.startWorker(ctx, append([]string{useBuiltin, "RETAIND_STREAM_REPLICAS=" + strconv.Itoa(b.replicas())}, settings...)...)
	return p, err
}

func (p *servedPipeline) publish(ctx context.Context, messages iter.Seq[message]) error {
	return publish(ctx, p.publisher, messages)
}

func publish(ctx context.Context, js jetstream.JetStream, messages iter.Seq[message]) error {
	c, err := client.New(js)
	if err != nil {
		return err
	}
	window := c.NewPublisher()
	for m := range messages {
		if err := window.Send(ctx, m.bank, m.id, m.body); err != nil {
			return err
		}
	}
	_, err = window.Flush(ctx)
	return err
}

func (p *servedPipeline) done(ctx context.Context, events int) (bool, error) {
	return one[bool](ctx, p.site.db, `SELECT coalesce(sum(ingested), 0) >= $1 AND sum(unconsolidated) = 0 FROM totals`, p.before+events)
}

func (p *servedPipeline) tally(ctx context.Context) (t tally, err error) {
	// A worker counts a round just after it has committed it.
	err = await(ctx, "the worker's counts", pollInterval, func() (bool, error) {
		c, err := p.scrape(ctx)
		was := t
		t = tally{
			calls:     c["retaind_model_calls_total extract ok"] + c["retaind_model_calls_total consolidate ok"],
			extracted: c["retaind_tasks_total extract done"], consolidated: c["retaind_tasks_total consolidate done"],
		}
		return t == was, err
	})
	return t, err
}

func (s *site) ingested(ctx context.Context) (int, error) {
	return one[int](ctx, s.db, `SELECT coalesce(sum(ingested), 0) FROM totals`)
}

package main

import (
	"context"
	"fmt"
	"slices"
)

// waiting measures what banks cost while they wait to batch.
func (b *bench) waiting(ctx context.Context, r *result) error {
	few, many := b.size(5000), b.size(50_000)
	busy := load{prefix: "busy.user", first: many, events: b.size(10_000), banks: b.size(200)}
	r.Work = fmt.Sprintf("`retaind serve` and the simulator, with banks of one event that wait to batch, and then %s that don't", busy)
	name := func(banks int, what string) string { return fmt.Sprintf("%d waiting: %s", banks, what) }
	for range b.runs {
		for _, banks := range []int{few, many} {
			err := b.withSite(ctx, func(ctx context.Context, s *site) error {
				return s.besideWaiting(ctx, spread(banks, banks), busy, func(what, unit string, value float64) { r.add(name(banks, what), unit, value) })
			})
			if err != nil {
				return err
			}
		}
	}
	for _, what := range []string{"storing their events", "the other banks' events"} {
		r.ratio(what, name(many, what), name(few, what)).atMost(1.3)
	}
	r.ratio("a scrape", name(many, "a scrape"), name(few, "a scrape"))
	return nil
}

func (s *site) besideWaiting(ctx context.Context, waiting, busy load, record func(what, unit string, value float64)) error {
	if _, err := s.db.Exec(ctx, `INSERT INTO settings (owner, level, batch_wait) VALUES ('busy', 'tenant', '0')`); err != nil {
		return err
	}
	p, err := s.startServed(ctx, broker{}, append(s.simulate(), "RETAIND_BATCH_WAIT=1h")...)
	if err != nil {
		return err
	}
	messages := slices.Collect(waiting.messages())
	u, err := s.timed(ctx, false, func() error {
		if err := p.publish(ctx, slices.Values(messages)); err != nil {
			return err
		}
		return await(ctx, "intake", pollInterval, func() (bool, error) {
			return one[bool](ctx, s.db, `SELECT coalesce(sum(pending), 0) = $1 FROM totals`, waiting.events)
		})
	})
	if err != nil {
		return err
	}
	record("storing their events", "µs an event", 1e6*u.seconds()/float64(waiting.events))

	messages = slices.Collect(busy.messages())
	if u, err = s.timed(ctx, false, func() error { return runThrough(ctx, p, messages, busy.events) }); err != nil {
		return err
	}
	record("the other banks' events", "µs an event", 1e6*u.seconds()/float64(busy.events))

	const scrapes = 20
	var c counters
	if u, err = s.timed(ctx, false, func() (err error) {
		for i := 0; i < scrapes && err == nil; i++ {
			c, err = p.scrape(ctx)
		}
		return err
	}); err != nil {
		return err
	}
	record("a scrape", "ms", 1000*u.seconds()/scrapes)
	if got := c["retaind_operations batching"]; got != int64(waiting.banks) {
		return fmt.Errorf("%d banks wait to batch, and %d should", got, waiting.banks)
	}
	return nil
}

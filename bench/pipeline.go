package main

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"
)

// batchSize is the most chunks or facts in one model call, in every arm.
const batchSize = 40

// A pipeline is an arm that is ready for events.
type pipeline interface {
	// publish returns once all the messages have been accepted.
	publish(context.Context, iter.Seq[message]) error
	// queue names the table that holds what is owed.
	queue() string
}

// A trial is one run of some events through an arm.
type trial struct {
	arm  string
	load load
	// workers is how many rounds or jobs run at once, in each of the instances.
	workers, instances int
	latency            time.Duration
}

type outcome struct {
	usage
	meter *meter
	facts int64
	rate  float64 // events a second
	// read counts the rows and index entries that Postgres read. It gives away a plan that scans.
	read float64
}

func (b *bench) trial(arm string, l load) trial {
	return trial{arm: arm, load: l, workers: b.workers[arm], instances: 1}
}

// try times a trial from the first publish to the last fact consolidated, and
// fails unless each thing was done exactly once.
func (b *bench) try(ctx context.Context, t trial) (o outcome, err error) {
	messages := slices.Collect(t.load.messages())
	o.meter = &meter{latency: t.latency}
	err = b.withSite(ctx, func(s *site) (err error) {
		bare := len(s.closers)
		var p pipeline
		if t.arm == retaindArm {
			p, err = s.startFleet(ctx, o.meter, t.workers, t.instances)
		} else {
			p, err = s.startRiver(ctx, o.meter, t.workers, t.arm == riverBankArm)
		}
		if err != nil {
			return err
		}
		o.usage, err = b.timed(ctx, t.arm == retaindArm, func() error {
			if err := p.publish(ctx, slices.Values(messages)); err != nil {
				return err
			}
			// Postgres is asked only about the last commits, so that waiting loads neither arm.
			return await(ctx, "the last fact", 2*time.Millisecond, func() (bool, error) {
				if !o.meter.sawAll(t.load.events) {
					return false, nil
				}
				return s.isEmpty(ctx, p.queue())
			})
		})
		if err != nil {
			return err
		}
		if err := s.closeFrom(bare); err != nil {
			return err
		}
		if o.read, err = one[float64](ctx, s.db, `SELECT (SELECT sum(seq_tup_read) FROM pg_stat_user_tables) + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes)`); err != nil {
			return err
		}
		o.facts, err = s.verify(ctx, t.load.events, o.meter)
		return err
	})
	if err != nil {
		return o, fmt.Errorf("%s, %s: %w", t.arm, t.load, err)
	}
	o.rate = float64(t.load.events) / o.seconds()
	b.say("%s, %d × %d workers, %s: %.1f s", t.arm, t.instances, t.workers, t.load, o.seconds())
	return o, nil
}

func (s *site) isEmpty(ctx context.Context, table string) (bool, error) {
	return one[bool](ctx, s.db, "SELECT NOT EXISTS (SELECT FROM "+table+")")
}

// verify returns the number of facts, if every event was extracted and every
// fact consolidated. As the model saw no more than there are, none was done twice.
func (s *site) verify(ctx context.Context, events int, m *meter) (facts int64, err error) {
	facts = m.facts.Load()
	if got := m.extracted.Load(); got != int64(events) {
		return 0, fmt.Errorf("the model extracted %d chunks from %d events", got, events)
	}
	if got := m.consolidated.Load(); got != facts {
		return 0, fmt.Errorf("the model consolidated %d facts of %d", got, facts)
	}
	for _, check := range []struct {
		what, sql string
		want      int64
	}{
		{"events", `SELECT count(*) FROM events`, int64(events)},
		{"ingested events", `SELECT count(*) FROM events WHERE state = 'ok'`, int64(events)},
		{"chunks", `SELECT count(*) FROM chunks`, int64(events)},
		{"facts", `SELECT count(*) FROM facts`, facts},
		{"facts that support an observation of their bank", `SELECT count(DISTINCT f.id) FROM facts f
			JOIN evidence e ON e.fact = f.id JOIN observations o ON o.id = e.observation AND o.bank = f.bank`, facts},
		{"calls in the ledger", `SELECT coalesce(sum(calls), 0) FROM usage WHERE bank <> ''`, m.asked.Load()},
	} {
		got, err := one[int64](ctx, s.db, check.sql)
		if err != nil {
			return 0, err
		} else if got != check.want {
			return 0, fmt.Errorf("there are %d %s, and should be %d", got, check.what, check.want)
		}
	}
	return facts, nil
}

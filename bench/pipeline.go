package main

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"time"
)

// batchSize is the most chunks or facts in one model call, in every arm.
const batchSize = 40

// pollInterval is how often the end of a run is looked for.
const pollInterval = 25 * time.Millisecond

// A pipeline is an arm that is ready for events.
type pipeline interface {
	// publish returns once all the messages have been accepted.
	publish(context.Context, iter.Seq[message]) error
	// done reports whether that many events have been through every stage.
	done(ctx context.Context, events int) (bool, error)
	tally(context.Context) (tally, error)
}

// A tally is the work that an arm says it has done: calls, chunks and facts.
type tally struct{ calls, extracted, consolidated int64 }

// A trial is one run of some events through an arm.
type trial struct {
	arm  string
	load load
	// stored is what the banks remember already.
	stored []load
	// together is how many events share a message to retaind, or a transaction of River's publisher.
	together int
	broker   broker
	// workers is how many rounds or jobs run at once, in each of the instances.
	workers, instances int
	// With a latency, retaind's workers run in this process, where the meter sees their calls.
	latency time.Duration
}

type outcome struct {
	usage
	tally
	meter *meter
	rate  float64 // events a second
	// read counts the rows and index entries that Postgres read. It gives away a plan that scans.
	read float64
}

func (b *bench) trial(arm string, l load) trial {
	t := trial{arm: arm, load: l, together: riverIntake, workers: b.workers[arm], instances: 1}
	if arm == retaindArm {
		t.together = 1
	}
	return t
}

func (s *site) startArm(ctx context.Context, t trial, m *meter) (pipeline, error) {
	switch {
	case t.arm != retaindArm:
		return s.startRiver(ctx, m, t)
	case t.latency > 0 || s.cpuProfile != "":
		in, err := s.startFleet(ctx, m, t.workers, t.instances)
		return metered{in, m}, err
	default:
		return s.startServed(ctx, t.broker, "RETAIND_WORKERS="+strconv.Itoa(t.workers))
	}
}

// try times a trial from the first publish to the last fact consolidated, and
// fails unless each thing was done exactly once.
func (b *bench) try(ctx context.Context, t trial) (o outcome, err error) {
	messages := slices.Collect(t.load.messages())
	if t.arm == retaindArm && t.together > 1 {
		messages = asItems(messages, t.together)
	}
	o.meter = &meter{latency: t.latency}
	err = b.withSite(ctx, func(ctx context.Context, s *site) (err error) {
		if err := s.seedMemories(ctx, t.stored...); err != nil {
			return err
		}
		before, err := one[int64](ctx, s.db, `SELECT nextval('ids')`)
		if err != nil {
			return err
		}
		bare := len(s.closers)
		p, err := s.startArm(ctx, t, o.meter)
		if err != nil {
			return err
		}
		o.usage, err = s.timed(ctx, t.arm == retaindArm, func() error { return runThrough(ctx, p, messages, t.load.events) })
		if err != nil {
			return err
		}
		if o.tally, err = p.tally(ctx); err != nil {
			return err
		}
		if err := s.closeFrom(bare); err != nil {
			return err
		}
		if o.read, err = s.rowsRead(ctx); err != nil {
			return err
		}
		return s.verify(ctx, before, t.load.events, o.tally)
	})
	if err != nil {
		return o, fmt.Errorf("%s, %s: %w", t.arm, t.load, err)
	}
	o.rate = float64(t.load.events) / o.seconds()
	b.say("%s, %d × %d workers, %s: %.1f s", t.arm, t.instances, t.workers, t.load, o.seconds())
	return o, nil
}

func runThrough(ctx context.Context, p pipeline, messages []message, events int) error {
	if err := p.publish(ctx, slices.Values(messages)); err != nil {
		return err
	}
	return await(ctx, "the last fact", pollInterval, func() (bool, error) { return p.done(ctx, events) })
}

func (s *site) rowsRead(ctx context.Context) (float64, error) {
	return one[float64](ctx, s.db, `SELECT (SELECT sum(seq_tup_read) FROM pg_stat_user_tables) + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes)`)
}

func (s *site) isEmpty(ctx context.Context, table string) (bool, error) {
	return one[bool](ctx, s.db, "SELECT NOT EXISTS (SELECT FROM "+table+")")
}

// verify checks, of the rows with ids after the given one, that every event was extracted and
// every fact consolidated. As the arm did no more than there are, none was done twice.
func (s *site) verify(ctx context.Context, after int64, events int, did tally) error {
	if did.extracted != int64(events) {
		return fmt.Errorf("%d chunks were extracted from %d events", did.extracted, events)
	}
	isNew := " id > " + strconv.FormatInt(after, 10)
	for _, check := range []struct {
		what, sql string
		want      int64
	}{
		{"events", `SELECT count(*) FROM events WHERE` + isNew, int64(events)},
		{"chunks", `SELECT count(*) FROM chunks WHERE` + isNew, int64(events)},
		{"facts for those consolidated", `SELECT count(*) FROM facts WHERE` + isNew, did.consolidated},
		{"ingested events", `SELECT count(*) FROM events WHERE state = 'ok' AND` + isNew, int64(events)},
		{"facts that support an observation of their bank", `SELECT count(DISTINCT f.id) FROM (SELECT * FROM facts WHERE` + isNew + `) f
			JOIN evidence e ON e.fact = f.id JOIN observations o ON o.id = e.observation AND o.bank = f.bank`, did.consolidated},
		{"calls in the ledger", `SELECT coalesce(sum(calls), 0) FROM usage WHERE bank <> ''`, did.calls},
	} {
		got, err := one[int64](ctx, s.db, check.sql)
		if err != nil {
			return err
		} else if got != check.want {
			return fmt.Errorf("there are %d %s, and should be %d", got, check.what, check.want)
		}
	}
	return nil
}

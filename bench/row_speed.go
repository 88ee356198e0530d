package main

import (
	"context"
	"fmt"
	"slices"
)

func (b *bench) throughput(ctx context.Context, r *result) error {
	return b.race(ctx, r, spread(b.size(50_000), b.size(1000)), map[string]float64{riverEventArm: 3, riverBankArm: 1})
}

func (b *bench) ownBanks(ctx context.Context, r *result) error {
	return b.race(ctx, r, spread(b.size(10_000), b.size(10_000)), map[string]float64{riverEventArm: 1, riverBankArm: 1})
}

// race runs the arms in turn. targets says how many times as fast as each retaind is to be.
func (b *bench) race(ctx context.Context, r *result, l load, targets map[string]float64) error {
	r.Work = l.String() + ", with an instant model"
	var facts []int64
	for range b.runs {
		for _, arm := range b.arms {
			o, err := b.try(ctx, b.trial(arm, l))
			if err != nil {
				return err
			}
			if facts = append(facts, o.facts); o.facts != facts[0] {
				return fmt.Errorf("%s made %d facts, and %s made %d", arm, o.facts, b.arms[0], facts[0])
			}
			r.add(arm, "events/s", o.rate)
			r.add(arm+": time", "s", o.seconds())
			r.add(arm+": model calls", "", float64(o.meter.asked.Load()))
			r.add(arm+": rows read", "an event", o.read/float64(l.events))
			r.add(arm+": CPU of the process", "s", o.processCPU)
			r.add(arm+": CPU of Postgres", "s", o.postgresCPU)
			r.add(arm+": peak memory of the process", "MB", o.processMemory)
			r.add(arm+": peak memory of Postgres", "MB", o.postgresMemory)
		}
	}
	for _, arm := range allArms[1:] {
		if slices.Contains(b.arms, arm) && slices.Contains(b.arms, retaindArm) {
			r.ratio("retaind against "+arm, retaindArm, arm).atLeast(targets[arm])
		} else {
			r.note("Not compared, because of -only: retaind against %s.", arm)
		}
	}
	r.note("Each run made %d facts, and consolidated each once.", facts[0])
	r.note("The process holds the publisher, its events, the workers and, for retaind, NATS. Postgres's memory leaves out shared buffers.")
	return nil
}

func (b *bench) tune(ctx context.Context, r *result) error {
	l := spread(b.size(10_000), b.size(200))
	r.Work = l.String() + ", by the number of workers"
	for _, arm := range b.arms {
		best, fastest := 0, 0.0
		for _, workers := range []int{4, 8, 16, 32, 64, 128} {
			t := b.trial(arm, l)
			t.workers = workers
			var rate *figure
			for range b.runs {
				o, err := b.try(ctx, t)
				if err != nil {
					return err
				}
				rate = r.add(fmt.Sprintf("%s=%d", arm, workers), "events/s", o.rate)
			}
			if rate.Value > fastest {
				best, fastest = workers, rate.Value
			}
		}
		r.note("Fastest: -workers %s=%d", arm, best)
	}
	return nil
}

func (b *bench) tenfold(ctx context.Context, r *result) error {
	r.Work = "time per event at ten times the size, with an instant model"
	events, banks, deep := b.size(5000), b.size(100), b.size(2000)
	few, thin, large := spread(events, banks), spread(events, 10*banks), spread(10*events, 10*banks)
	small, tall := spread(deep, 1), spread(10*deep, 1)
	for range b.runs {
		for _, l := range []load{few, thin, large, small, tall} {
			o, err := b.try(ctx, b.trial(retaindArm, l))
			if err != nil {
				return err
			}
			r.add(l.String(), "µs an event", 1e6/o.rate)
		}
	}
	r.ratio("ten times the events, in the same banks", large.String(), thin.String()).atMost(1.3)
	r.ratio("ten times the banks, each of the same size", large.String(), few.String()).atMost(1.3)
	r.ratio("ten times one bank's size", tall.String(), small.String()).atMost(1.3)
	r.ratio("the same events in ten times the banks", thin.String(), few.String())
	r.note("Small banks fill fewer of a call's %d places. That favours the first ratio, and is what the last one shows.", batchSize)
	return nil
}

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
)

func (b *bench) throughput(ctx context.Context, r *result) error {
	l := spread(b.size(50_000), b.size(1000))
	if err := b.race(ctx, r, l, map[string]float64{riverEventArm: 4, riverBankArm: 1.25}); err != nil || !slices.Contains(b.arms, retaindArm) {
		return err
	}
	for range b.runs {
		if err := b.withSite(ctx, func(ctx context.Context, s *site) error {
			u, err := s.copyIndexed(ctx, l)
			r.add("COPY", "events/s", float64(l.events)/u.seconds())
			return err
		}); err != nil {
			return err
		}
	}
	r.ratio("retaind against COPY", retaindArm, "COPY").atLeast(0.08)
	r.note("COPY loads one row for each event, which Postgres parses into a full-text index.")
	return nil
}

func (s *site) copyIndexed(ctx context.Context, l load) (usage, error) {
	var rows [][]any
	for m := range l.messages() {
		var event struct{ Content string }
		if err := json.Unmarshal(m.body, &event); err != nil {
			return usage{}, err
		}
		rows = append(rows, []any{m.bank, m.id, event.Content})
	}
	if _, err := s.db.Exec(ctx, `CREATE TABLE copied (bank text COLLATE "C", id text COLLATE "C", content text, PRIMARY KEY (bank, id));
		CREATE INDEX ON copied USING gin (to_tsvector('english', content))`); err != nil {
		return usage{}, err
	}
	return s.timed(ctx, false, func() error {
		_, err := s.db.CopyFrom(ctx, pgx.Identifier{"copied"}, []string{"bank", "id", "content"}, pgx.CopyFromRows(rows))
		return err
	})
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
			if facts = append(facts, o.consolidated); o.consolidated != facts[0] {
				return fmt.Errorf("%s made %d facts, and %s made %d", arm, o.consolidated, b.arms[0], facts[0])
			}
			r.add(arm, "events/s", o.rate)
			r.add(arm+": time", "s", o.seconds())
			r.add(arm+": model calls", "", float64(o.calls))
			r.add(arm+": rows read", "an event", o.read/float64(l.events))
			r.add(arm+": WAL", "bytes an event", o.wal/float64(l.events))
			r.add(arm+": disk", "bytes an event", o.disk/float64(l.events))
			for _, part := range allParts {
				if o.memory[part] > 0 {
					r.add(arm+": CPU of "+part, "s", o.cpu[part])
					r.add(arm+": peak memory of "+part, "MB", o.memory[part])
				}
			}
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
	r.note("The benchmark's process holds the publisher and its events, and River's workers. Postgres's memory leaves out shared buffers.")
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

func (b *bench) largeBank(ctx context.Context, r *result) error {
	stored := load{prefix: "large", events: b.size(100_000), banks: 1}
	small, large := b.trial(retaindArm, spread(b.size(10_000), b.size(200))), b.trial(retaindArm, stored)
	large.stored, large.load.first, large.load.events = []load{stored}, stored.events, small.load.events
	r.Work = fmt.Sprintf("%s, or into one that has %d facts already, with an instant model", small.load, stored.events)
	for range b.runs {
		for name, t := range map[string]trial{"small banks": small, "the large bank": large} {
			o, err := b.try(ctx, t)
			if err != nil {
				return err
			}
			r.add(name, "µs an event", 1e6/o.rate)
			r.add(name+": CPU of Postgres", "µs an event", 1e6*o.cpu[postgresPart]/float64(t.load.events))
		}
	}
	r.ratio("the large bank against small ones", "the large bank", "small banks").atMost(2)
	return nil
}

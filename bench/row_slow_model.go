package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/memory"
)

const modelLatency = 200 * time.Millisecond

func (b *bench) scaleOut(ctx context.Context, r *result) error {
	slots := b.workers[retaindArm]
	each := slots * max(b.size(25), 3)
	r.Work = fmt.Sprintf("%d events for each worker of %d slots, each in its own bank, with the model at %s", each, slots, modelLatency)
	for range b.runs {
		for _, instances := range []int{1, 4} {
			t := b.trial(retaindArm, spread(each*instances, each*instances))
			t.instances, t.latency = instances, modelLatency
			o, err := b.try(ctx, t)
			if err != nil {
				return err
			}
			name, tenth := fmt.Sprintf("fleet of %d", instances), o.ended.Sub(o.began)/10
			r.add(name, "events/s", o.rate)
			r.add(name+": cores busy", "", o.coresBusy())
			busy := o.meter.meanInFlight(o.began.Add(tenth), o.ended.Add(-tenth))
			r.add(name+": slots busy", "%", 100*busy/float64(slots*instances)).atLeast(95)
		}
	}
	r.ratio("4 workers against 1", "fleet of 4", "fleet of 1").atLeast(3.6)
	r.note("A slot counts as busy only while its call is at the model. The first and last tenth of a run are left out of that.")
	r.note("The workers share this process, each with its own connections.")
	return nil
}

func (b *bench) backfill(ctx context.Context, r *result) error {
	t := b.trial(retaindArm, spread(max(b.size(800), 200), 1))
	t.latency = modelLatency
	r.Work = fmt.Sprintf("%d events in one bank, with the model at %s", t.load.events, modelLatency)
	for range b.runs {
		o, err := b.try(ctx, t)
		if err != nil {
			return err
		}
		r.add("extraction calls at once", "", float64(o.meter.peakInFlight(memory.Extract))).atLeast(3)
		r.add("time", "s", o.seconds())
	}
	return nil
}

func (b *bench) fairness(ctx context.Context, r *result) error {
	const quietBanks = 3 // in each run
	noisy := spread(max(b.size(100_000), 8000*b.runs), 1)
	r.Work = fmt.Sprintf("quiet banks behind one with %d stored events, with the model at %s", noisy.events, modelLatency)
	m := &meter{latency: modelLatency}
	return b.withSite(ctx, func(ctx context.Context, s *site) error {
		in, err := s.pausedWith(ctx, consumer.Config{Model: m}, noisy)
		if err != nil {
			return err
		}
		if err := in.startAndStore(ctx); err != nil {
			return err
		}
		if err := errors.Join(s.expectPending(ctx, noisy.events), in.SetPaused(ctx, false)); err != nil {
			return err
		}
		if err := await(ctx, "the noisy bank to be in both stages", 10*time.Millisecond, func() (bool, error) { return m.consolidated.Load() > 0, nil }); err != nil {
			return err
		}
		for run := range b.runs {
			var extraction, consolidation time.Duration
			for i := range quietBanks {
				first, second, err := s.quietWaits(ctx, in, m, fmt.Sprintf("quiet-%d-%d", run, i))
				if err != nil {
					return err
				}
				extraction, consolidation = max(extraction, first), max(consolidation, second)
			}
			r.add("wait for extraction", "rounds", extraction.Seconds()/modelLatency.Seconds()).atMost(1)
			r.add("wait for consolidation", "rounds", consolidation.Seconds()/modelLatency.Seconds()).atMost(1)
		}
		left := int64(noisy.events) - m.extracted.Load()
		if left <= 0 {
			return errors.New("the noisy bank ran out of events before the quiet ones were done")
		}
		r.note("A round is taken as %s, the least that one lasts. Each run is the worst of %d quiet banks.", modelLatency, quietBanks)
		r.note("The runs share one noisy bank, which had about %d events left at the end.", left)
		return nil
	})
}

// quietWaits publishes a new bank's one event. It returns the time until its
// extraction call began, and from the end of that until its consolidation call began.
func (s *site) quietWaits(ctx context.Context, in *instance, m *meter, bank string) (first, second time.Duration, err error) {
	published := time.Now()
	event := message{bank, "only", []byte(`{"id":"only","content":"My locker is labelled ` + bank + `."}`)}
	if err := in.publish(ctx, slices.Values([]message{event})); err != nil {
		return 0, 0, err
	}
	var calls []call
	err = await(ctx, "the quiet bank's observation", 10*time.Millisecond, func() (bool, error) {
		if calls = slices.DeleteFunc(m.finished(), func(c call) bool { return !strings.Contains(c.text, bank) }); len(calls) < 2 {
			return false, nil
		}
		return one[bool](ctx, s.db, `SELECT observations = 1 FROM banks WHERE bank = $1`, bank)
	})
	if err != nil {
		return 0, 0, err
	} else if len(calls) != 2 {
		return 0, 0, fmt.Errorf("one event took %d calls", len(calls))
	}
	return calls[0].began.Sub(published), calls[1].began.Sub(calls[0].ended), nil
}

package main

import (
	"context"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/model/builtin"
)

// admission shows whether workers queue for each other. Each has one slot, so that the
// distance to Postgres sets its pace. The longer distance leaves a small machine's cores room.
func (b *bench) admission(ctx context.Context, r *result) error {
	r.Work = "calls by `retaind serve` with one slot, far from Postgres, with each event in its own bank"
	if err := b.admissionAt(ctx, r, 5*time.Millisecond, max(b.size(100), 10)); err != nil {
		return err
	}
	r.note("The events are stored before the clock starts, which runs from a tenth of the calls to four fifths.")
	r.note("The model is the simulator, and the fleet's budget is enforced but far off.")
	r.note("Under a fleet's limit on calls in flight, admissions take turns, however high it is.")
	return b.admissionAt(ctx, r, 50*time.Millisecond, max(b.size(30), 10))
}

func (b *bench) admissionAt(ctx context.Context, r *result, roundTrip time.Duration, eventsEach int) error {
	named := func(what string) string { return roundTrip.String() + ": " + what }
	alone, eight, limited := named("1 worker"), named("8 workers"), named("8 workers under a limit")
	for range b.runs {
		for _, fleet := range []struct {
			name              string
			workers, inFlight int
		}{{alone, 1, 0}, {eight, 8, 0}, {limited, 8, 1000}} {
			err := b.withSite(ctx, func(ctx context.Context, s *site) error {
				events := eventsEach * fleet.workers
				calls, u, err := s.admitFromAfar(ctx, spread(events, events), roundTrip, fleet.workers, fleet.inFlight)
				if err != nil {
					return err
				}
				r.add(fleet.name, "calls/s", calls/u.seconds())
				r.add(fleet.name+": cores busy", "", u.coresBusy())
				return nil
			})
			if err != nil {
				return fmt.Errorf("%s: %w", fleet.name, err)
			}
		}
	}
	linear := 8 * r.figure(alone).Value
	r.add(named("share of linear"), "%", 100*r.figure(eight).Value/linear).atLeast(90)
	r.add(named("share of linear, under a limit"), "%", 100*r.figure(limited).Value/linear)
	return nil
}

func (s *site) admitFromAfar(ctx context.Context, l load, roundTrip time.Duration, workers, inFlight int) (calls float64, u usage, err error) {
	in, err := s.pausedWith(ctx, consumer.Config{Model: builtin.Model{}}, l)
	if err != nil {
		return 0, u, err
	}
	far, err := url.Parse(s.url)
	if err != nil {
		return 0, u, err
	}
	if far.Host, err = s.delayed(far.Host, roundTrip); err != nil {
		return 0, u, err
	}
	// The builtin model would reserve no tokens.
	settings := append(s.simulate(), "DATABASE_URL="+far.String(), "RETAIND_WORKERS=1", "RETAIND_LLM_MAX_IN_FLIGHT="+strconv.Itoa(inFlight))
	for range workers {
		if _, err := s.startWorker(ctx, settings...); err != nil {
			return 0, u, err
		}
	}
	if err := in.awaitStored(ctx); err != nil {
		return 0, u, err
	}
	if err := in.SetPaused(ctx, false); err != nil {
		return 0, u, err
	}
	// An event takes about two calls. Until the first tenth is made, workers are still waking.
	var made float64
	reach := func(share float64) error {
		return await(ctx, "the calls", pollInterval, func() (_ bool, err error) {
			made, err = one[float64](ctx, s.db, `SELECT coalesce(sum(calls), 0) FROM usage WHERE bank = ''`)
			return made >= share*2*float64(l.events), err
		})
	}
	if err := reach(0.1); err != nil {
		return 0, u, err
	}
	u, err = s.timed(ctx, false, func() error {
		if err := reach(0); err != nil {
			return err
		}
		first := made
		err := reach(0.8)
		calls = made - first
		return err
	})
	return calls, u, err
}

package main

import (
	"context"
	"fmt"
	"time"

	"github.com/prometheus/procfs"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/model/builtin"
)

func (b *bench) memory(ctx context.Context, r *result) error {
	l, idle, busy := spread(b.size(1_000_000), b.size(1000)), 2*time.Second, 5*time.Second
	if b.quick {
		idle, busy = time.Second/2, time.Second/2
	}
	r.Work = "peak resident memory of `retaind serve`, idle and with " + l.String() + " waiting"
	for _, scene := range []struct {
		name    string
		target  float64
		waiting int
		watch   time.Duration
		fill    func(*instance) error
	}{
		{"idle", 45, 0, idle, func(*instance) error { return nil }},
		{"waiting in the stream", 150, l.events, busy, func(in *instance) error {
			b.say("publishing %s", l)
			return in.publish(ctx, l.messages())
		}},
		{"waiting in Postgres", 150, l.events + l.banks, busy, func(in *instance) error {
			if err := in.site.seedPending(ctx, l); err != nil {
				return err
			}
			// One more event for each bank sets its extraction going.
			return in.publish(ctx, load{l.prefix, l.events, l.banks, l.banks}.messages())
		}},
	} {
		err := b.withSite(ctx, func(ctx context.Context, s *site) error {
			in, err := s.newInstance(ctx, consumer.Config{Model: builtin.Model{}})
			if err != nil {
				return err
			}
			if err := scene.fill(in); err != nil {
				return err
			}
			for range b.runs {
				peak, err := s.serve(ctx, scene.watch, scene.waiting > 0)
				if err != nil {
					return err
				}
				r.add(scene.name, "MB", peak).under(scene.target)
			}
			if scene.waiting == 0 {
				return nil
			}
			done, err := s.ingested(ctx)
			r.note("Of those %s, %d were still to be extracted after the last run.", scene.name, scene.waiting-done)
			return err
		})
		if err != nil {
			return fmt.Errorf("%s: %w", scene.name, err)
		}
	}
	r.note("Each run is a new process with the builtin model, watched for %s once it is ready, or for %s once it is extracting.", idle, busy)
	r.note("The runs share one backlog. The one in Postgres is seeded by SQL, with the rows that intake writes. NATS is not counted here.")
	return nil
}

// serve runs the binary for a while, and returns its peak resident memory in megabytes.
func (s *site) serve(ctx context.Context, watch time.Duration, busy bool) (peak float64, err error) {
	before, err := s.ingested(ctx)
	if err != nil {
		return 0, err
	}
	err = s.withWorker(ctx, []string{useBuiltin}, func(p process) error {
		if err := await(ctx, "the first extraction", 100*time.Millisecond, func() (bool, error) {
			now, err := s.ingested(ctx)
			return !busy || now > before, err
		}); err != nil {
			return err
		}
		if err := sleep(ctx, watch); err != nil {
			return err
		}
		peak, err = peakMemory(p.pid)
		return err
	})
	return peak, err
}

// peakMemory is the most that a process has had resident, in megabytes.
func peakMemory(pid int) (float64, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0, err
	}
	status, err := process.NewStatus()
	return float64(status.VmHWM) / megabyte, err
}

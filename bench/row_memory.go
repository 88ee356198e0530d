package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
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
	b.say("building retaind")
	binary := filepath.Join(b.dir, "retaind")
	build := exec.CommandContext(ctx, "go", "build", "-o", binary, "./cmd/retaind")
	build.Dir = ".."
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build retaind, which needs bench/ as the working directory: %w: %s", err, output)
	}

	for _, scene := range []struct {
		name    string
		target  float64
		waiting int
		watch   time.Duration
		fill    func(*instance) error
	}{
		{"idle", 40, 0, idle, func(*instance) error { return nil }},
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
		err := b.withSite(ctx, func(s *site) error {
			in, err := s.newInstance(ctx, consumer.Config{Model: builtin.Model{}})
			if err != nil {
				return err
			}
			if err := scene.fill(in); err != nil {
				return err
			}
			for range b.runs {
				peak, err := s.serve(ctx, binary, scene.watch, scene.waiting > 0)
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

func (s *site) ingested(ctx context.Context) (int, error) {
	return one[int](ctx, s.db, `SELECT coalesce(sum(ingested), 0) FROM banks`)
}

// serve runs the binary for a while, and returns its peak resident memory in megabytes.
func (s *site) serve(ctx context.Context, binary string, watch time.Duration, busy bool) (peak float64, err error) {
	before, err := s.ingested(ctx)
	if err != nil {
		return 0, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	log := &workerLog{}
	cmd := exec.CommandContext(ctx, binary, "serve")
	cmd.Env = []string{
		"DATABASE_URL=" + s.url, "NATS_URL=" + s.broker.URL(), "RETAIND_LLM_MODEL=" + builtin.Name, "RETAIND_LOG_FORMAT=json",
		"RETAIND_HTTP_ADDR=127.0.0.1:0", "RETAIND_WORKERS=" + strconv.Itoa(s.workers[retaindArm]),
	}
	cmd.Stderr, cmd.WaitDelay = log, time.Minute
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		stop(errors.Join(errors.New("retaind serve ended"), cmd.Wait(), errors.New(log.last)))
	}()
	defer func() { stop(nil); <-ended }()

	if err := await(ctx, "retaind serve", 100*time.Millisecond, func() (bool, error) {
		if !busy {
			return log.ready.Load(), nil
		}
		now, err := s.ingested(ctx)
		return now > before, err
	}); err != nil {
		return 0, errors.Join(err, context.Cause(ctx))
	}
	if err := sleep(ctx, watch); err != nil {
		return 0, err
	}
	process, err := procfs.NewProc(cmd.Process.Pid)
	if err != nil {
		return 0, err
	}
	status, err := process.NewStatus()
	return float64(status.VmHWM) / megabyte, err
}

// A workerLog notes when a worker says that it is ready, and keeps its last words.
type workerLog struct {
	ready atomic.Bool
	last  string
}

func (l *workerLog) Write(lines []byte) (int, error) {
	if l.last = string(lines); strings.Contains(l.last, `"ready"`) {
		l.ready.Store(true)
	}
	return len(lines), nil
}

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
)

// build compiles retaind, and returns the path of the program.
func (b *bench) build(ctx context.Context) (string, error) {
	if b.binary != "" {
		return b.binary, nil
	}
	b.say("building retaind")
	binary := filepath.Join(b.dir, "retaind")
	build := exec.CommandContext(ctx, "go", "build", "-o", binary, "./cmd/retaind")
	build.Dir = ".."
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build retaind, which needs bench/ as the working directory: %w: %s", err, output)
	}
	return binary, nil
}

// withProcess runs `retaind serve` with some further settings, and calls use once it
// is ready. The context of use ends if the process does.
func (s *site) withProcess(ctx context.Context, binary string, settings []string, use func(ctx context.Context, pid int) error) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	log := &workerLog{}
	cmd := exec.CommandContext(ctx, binary, "serve")
	cmd.Env = append([]string{
		"DATABASE_URL=" + s.url, "NATS_URL=" + s.broker.URL(), "RETAIND_LOG_FORMAT=json",
		"RETAIND_HTTP_ADDR=127.0.0.1:0", "RETAIND_WORKERS=" + strconv.Itoa(s.workers[retaindArm]),
	}, settings...)
	cmd.Stderr, cmd.WaitDelay = log, time.Minute
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		stop(errors.Join(errors.New("retaind serve ended"), cmd.Wait(), errors.New(log.last)))
	}()
	defer func() { stop(nil); <-ended }()

	err := await(ctx, "retaind serve", 100*time.Millisecond, func() (bool, error) { return log.ready.Load(), nil })
	if err == nil {
		err = use(ctx, cmd.Process.Pid)
	}
	if err != nil {
		return errors.Join(err, context.Cause(ctx))
	}
	return nil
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

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/model/builtin"
)

// useBuiltin is the setting for a model that answers instantly.
const useBuiltin = "RETAIND_LLM_MODEL=" + builtin.Name

// simulate runs the simulator until the site closes, and returns the settings of a worker that calls it.
func (s *site) simulate() []string {
	provider := httptest.NewServer(sim.New(sim.Config{}))
	s.onClose(func() error { provider.Close(); return nil })
	return []string{"RETAIND_LLM_MODEL=sim", "RETAIND_LLM_BASE_URL=" + provider.URL + "/v1", "RETAIND_DAILY_TOKENS=" + strconv.Itoa(dailyTokens)}
}

// build compiles retaind, and returns the path of the program.
func (b *bench) build(ctx context.Context) (string, error) {
	if b.binary != "" {
		return b.binary, nil
	}
	return b.compile(ctx, "retaind", "./cmd/retaind")
}

// compile builds a program of retaind's module, unless it has done so already.
func (b *bench) compile(ctx context.Context, name, source string) (string, error) {
	program := filepath.Join(b.dir, name)
	if _, err := exec.LookPath(program); err == nil {
		return program, nil
	}
	b.say("building %s", name)
	build := exec.CommandContext(ctx, "go", "build", "-o", program, source)
	build.Dir = ".."
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s, which needs bench/ as the working directory: %w: %s", name, err, output)
	}
	return program, nil
}

// startProgram runs a program until the site closes, and returns its process id once ready says so.
func (s *site) startProgram(ctx context.Context, log *programLog, env []string, ready func() bool, program string, args ...string) (int, error) {
	running, stop := context.WithCancelCause(ctx)
	cmd := exec.CommandContext(running, program, args...)
	cmd.Env, cmd.Stderr, cmd.WaitDelay = env, log, time.Minute
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if err := cmd.Start(); err != nil {
		stop(nil)
		return 0, err
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		err := cmd.Wait()
		if running.Err() == nil {
			s.fail(errors.Join(fmt.Errorf("%s ended", filepath.Base(program)), err, errors.New(log.last)))
		}
	}()
	s.onClose(func() error { stop(nil); <-ended; return nil })
	return cmd.Process.Pid, await(ctx, filepath.Base(program), 20*time.Millisecond, func() (bool, error) { return ready(), nil })
}

// A programLog keeps a program's last words, and the URL that a worker gives when it is ready.
type programLog struct {
	url  atomic.Pointer[string]
	last string
}

func (l *programLog) Write(lines []byte) (int, error) {
	l.last = string(lines)
	for line := range strings.Lines(l.last) {
		var entry struct{ Message, URL string }
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Message == "ready" {
			l.url.Store(&entry.URL)
		}
	}
	return len(lines), nil
}

// A process is a running `retaind serve`.
type process struct {
	pid int
	url string
}

// startWorker runs `retaind serve`. Of a setting that is given twice, the last counts.
func (s *site) startWorker(ctx context.Context, settings ...string) (p process, err error) {
	binary, err := s.build(ctx)
	if err != nil {
		return p, err
	}
	log := &programLog{}
	env := append([]string{
		"DATABASE_URL=" + s.url, "NATS_URL=" + s.natsURL, "RETAIND_LOG_FORMAT=json",
		"RETAIND_HTTP_ADDR=127.0.0.1:0", "RETAIND_WORKERS=" + strconv.Itoa(s.workers[retaindArm]),
	}, settings...)
	if p.pid, err = s.startProgram(ctx, log, env, func() bool { return log.url.Load() != nil }, binary, "serve"); err != nil {
		return p, err
	}
	p.url = *log.url.Load()
	return p, nil
}

// withWorker calls use while a worker with the given settings runs.
func (s *site) withWorker(ctx context.Context, settings []string, use func(process) error) error {
	before := len(s.closers)
	p, err := s.startWorker(ctx, settings...)
	if err == nil {
		err = use(p)
	}
	return errors.Join(err, s.closeFrom(before))
}

// counters are a worker's, by their name and then their labels' values, as in "retaind_tasks_total extract done".
type counters map[string]int64

func (p process) scrape(ctx context.Context) (counters, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.url+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	found := counters{}
	for name, family := range families {
		for _, metric := range family.GetMetric() {
			key := name
			for _, label := range metric.GetLabel() {
				key += " " + label.GetValue()
			}
			found[key] = int64(metric.GetCounter().GetValue() + metric.GetGauge().GetValue())
		}
	}
	return found, err
}

//go:build integration && unix

package faults

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/retaind/retaind/internal/local"
	"github.com/retaind/retaind/internal/testenv"
)

// waitLimit is how long anything may take. Only a run that fails spends it.
const waitLimit = 90 * time.Second

// A cluster is the servers and workers of one test, and their history so far.
type cluster struct {
	t *testing.T
	// ctx ends when the run can't go on.
	ctx         context.Context
	abort       context.CancelCauseFunc
	dir, logs   string
	group, port int

	postgres *local.Postgres
	database url.URL
	nodes    []*process
	js       jetstream.JetStream
	provider *provider
	// links are the workers' ways to Postgres, by seat.
	links      []*testenv.TCPProxy
	stopPulses func()
	stuck      bool // a watch has been given up

	mu sync.Mutex
	history
	processes   []*process
	workers     []*worker // by number
	seats       []*worker // the latest in each
	dailyTokens int64
	bankTokens  int64
}

// A worker is one process of `retaind serve`. Its successor takes its seat, and so its ports.
type worker struct {
	*process
	number, seat int
}

// The cluster's ports, counted from its first.
const (
	clientPorts  = 0
	routePorts   = 3
	apiPorts     = 6
	postgresPort = 9
)

// newCluster starts the servers, and no worker yet.
func newCluster(t *testing.T, r rules, nodes int) *cluster {
	t.Helper()
	c := &cluster{t: t, dir: t.TempDir(), port: reservePorts(t), group: newGroup(t), nodes: make([]*process, nodes), seats: make([]*worker, 3)}
	c.rules = r
	c.ctx, c.abort = context.WithCancelCause(context.Background())
	c.provider = newProvider(t)
	t.Cleanup(c.close)
	var err error
	c.logs, err = os.MkdirTemp("", "retaind-faults-")
	c.must(err)

	for i := range nodes {
		c.startNode(i)
	}
	c.startPostgres()
	database, err := url.Parse(c.postgres.URL())
	c.must(err)
	c.database = *database
	for range c.seats {
		c.links = append(c.links, testenv.Proxy(t, database.Host))
	}
	// With no buffer, a publish that has failed can't be sent after all.
	conn, err := nats.Connect(c.natsURL(), nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1),
		nats.ReconnectWait(100*time.Millisecond), nats.ReconnectBufSize(-1), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	c.must(err)
	c.js, err = jetstream.New(conn)
	c.must(err)

	var pulses sync.WaitGroup
	ctx, stop := context.WithCancel(c.ctx)
	for seat := range c.seats {
		pulses.Go(func() { c.takePulse(ctx, seat) })
	}
	c.stopPulses = func() {
		stop()
		pulses.Wait()
	}
	t.Cleanup(c.stopPulses)
	return c
}

// close ends every process, and looks for what the race detector said. It keeps
// the logs of a failure.
func (c *cluster) close() {
	for _, p := range c.processes {
		p.kill()
	}
	if c.js != nil {
		c.js.Conn().Close()
	}
	if err := context.Cause(c.ctx); err != nil {
		c.t.Error(err)
	}
	if c.postgres != nil {
		if err := c.postgres.Stop(); err != nil {
			c.t.Error(err)
		}
	}
	for _, w := range c.workers {
		log, err := os.ReadFile(filepath.Join(c.logs, fmt.Sprintf("worker-%d.log", w.number)))
		if i := bytes.Index(log, []byte("WARNING: DATA RACE")); err != nil {
			c.t.Error(err)
		} else if i >= 0 {
			c.t.Errorf("worker %d:\n%.4000s", w.number, log[i:])
		}
	}
	if c.t.Failed() || *keep {
		c.t.Logf("the logs are in %s", c.logs)
	} else if err := os.RemoveAll(c.logs); err != nil {
		c.t.Error(err)
	}
}

// must ends its goroutine on an error, and the others at their next sleep.
func (c *cluster) must(err error) {
	if err == nil {
		return
	}
	c.abort(err)
	c.t.FailNow()
}

func (c *cluster) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-c.ctx.Done():
	}
	c.must(context.Cause(c.ctx))
}

// retry repeats try until it succeeds, giving each the timeout.
func (c *cluster) retry(what string, timeout time.Duration, try func(context.Context) error) {
	for began := time.Now(); ; c.sleep(100 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(c.ctx, timeout)
		err := try(ctx)
		cancel()
		if err == nil {
			return
		}
		if time.Since(began) > waitLimit {
			c.must(fmt.Errorf("%s: %w", what, err))
		}
	}
}

func (c *cluster) startPostgres() {
	postgres, err := local.StartPostgres(c.ctx, local.PostgresConfig{
		Dir: filepath.Join(c.dir, "postgres"), Port: c.port + postgresPort,
		// Processes die here, and the machine does not, so what is written is safe.
		Settings: map[string]string{"fsync": "off", "full_page_writes": "off", "max_wal_size": "96MB"},
	})
	c.must(err)
	c.postgres = postgres
}

func (c *cluster) addresses(ports int) string {
	urls := make([]string, len(c.nodes))
	for i := range urls {
		urls[i] = "nats://" + loopback(c.port+ports+i)
	}
	return strings.Join(urls, ",")
}

func (c *cluster) natsURL() string { return c.addresses(clientPorts) }

func nodeName(i int) string { return fmt.Sprintf("nats-%d", i) }

func (c *cluster) startNode(i int) {
	args := []string{
		"--name", nodeName(i), "--addr", "127.0.0.1", "--port", fmt.Sprint(c.port + clientPorts + i),
		"--jetstream", "--store_dir", filepath.Join(c.dir, nodeName(i)),
	}
	if len(c.nodes) > 1 {
		args = append(args, "--cluster_name", "faults", "--cluster", "nats://"+loopback(c.port+routePorts+i), "--routes", c.addresses(routePorts))
	}
	c.nodes[i] = c.launch(nodeName(i), nil, "nats-server", args...)
}

// stream waits for a stream's leader to describe it.
func (c *cluster) stream(name string) (info *jetstream.StreamInfo) {
	c.retry("describe stream "+name, time.Second, func(ctx context.Context) error {
		stream, err := c.js.Stream(ctx, name)
		if err != nil {
			return err
		}
		if info = stream.CachedInfo(); len(c.nodes) > 1 && (info.Cluster == nil || info.Cluster.Leader == "") {
			return errors.New("it has no leader")
		}
		return nil
	})
	return info
}

// startWorker returns once the process answers, and so handles signals.
func (c *cluster) startWorker(seat int) *worker {
	database := c.database
	database.Host = c.links[seat].Addr()
	c.mu.Lock()
	w := &worker{number: len(c.workers), seat: seat}
	env := []string{"GORACE=atexit_sleep_ms=0", "DATABASE_URL=" + database.String(), "NATS_URL=" + c.natsURL()}
	for name, value := range map[string]any{
		"HTTP_ADDR": loopback(c.port + apiPorts + seat), "STREAM_REPLICAS": len(c.nodes),
		"LLM_MODEL": "sim", "LLM_BASE_URL": c.provider.url(w.number), "LLM_TIMEOUT": c.timeout, "LLM_MAX_IN_FLIGHT": c.maxInFlight,
		"DAILY_TOKENS": c.dailyTokens, "BANK_DAILY_TOKENS": c.bankTokens,
		"LEASE": c.lease, "DRAIN_TIMEOUT": c.drain, "BACKOFF_BASE": c.backoff, "BACKOFF_CAP": c.backoffCap, "PROBE_INTERVAL": c.backoff,
		"EXTRACT_ATTEMPTS": c.attempts, "AUTO_REPLAYS": c.autoReplays, "BATCH_WAIT": c.batchWait,
	} {
		env = append(env, fmt.Sprintf("RETAIND_%s=%v", name, value))
	}
	c.mu.Unlock()
	w.process = c.launch(fmt.Sprintf("worker-%d", w.number), env, "retaind", "serve")
	c.mu.Lock()
	c.workers, c.seats[seat] = append(c.workers, w), w
	c.mu.Unlock()
	c.await(w, "/livez")
	return w
}

// startReady starts a worker, and waits until it takes work.
func (c *cluster) startReady(seat int) *worker {
	w := c.startWorker(seat)
	c.await(w, "/readyz")
	return w
}

func (c *cluster) await(w *worker, probe string) {
	c.retry(fmt.Sprintf("%s of worker %d", probe, w.number), 5*time.Second, func(ctx context.Context) error {
		return c.ask(ctx, w.seat, "GET", probe, nil)
	})
}

func (c *cluster) worker(number int) *worker {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.workers[number]
}

func (c *cluster) seated(seat int) *worker {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.seats[seat]
}

// trouble records how long do took.
func (c *cluster) trouble(kind string, worker int, do func()) {
	began := time.Now()
	do()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.troubles = append(c.troubles, trouble{span{began, time.Now()}, kind, worker})
}

func (c *cluster) kill(w *worker) { c.trouble(killed, w.number, w.kill) }

// freeze stops a worker for as long as meanwhile takes.
func (c *cluster) freeze(w *worker, meanwhile func()) {
	c.trouble(frozen, w.number, func() {
		w.signal(syscall.SIGSTOP)
		defer w.signal(syscall.SIGCONT)
		meanwhile()
	})
}

// terminate sends a worker SIGTERM, calls meanwhile, and waits for a clean exit.
func (c *cluster) terminate(w *worker, meanwhile func()) {
	c.trouble(drained, w.number, func() {
		w.doomed.Store(true)
		w.signal(syscall.SIGTERM)
		meanwhile()
		select {
		case <-w.exited:
		case <-time.After(waitLimit):
			w.signal(syscall.SIGQUIT) // for the stacks, in its log
			<-w.exited
		}
		if w.err != nil {
			c.must(fmt.Errorf("worker %d did not drain: %w", w.number, w.err))
		}
	})
}

func (c *cluster) restart(seat int) {
	c.terminate(c.seated(seat), func() {})
	c.startReady(seat)
}

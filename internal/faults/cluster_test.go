//go:build integration && unix

package faults

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/retaind/retaind/internal/testenv"
)

// waitLimit is how long anything may take. Only a run that fails spends it.
const waitLimit = 150 * time.Second

// A cluster is the servers and workers of one test, and their history so far.
type cluster struct {
	t *testing.T
	// ctx ends when the run can't go on.
	ctx             context.Context
	abort           context.CancelCauseFunc
	dir, disk, logs string
	group, port     int

	// primary is the Postgres that the links lead to. servers are all that were started.
	primary *postgres
	servers []*postgres
	// database is its URL, but for the host.
	database url.URL
	nodes    []*process
	// routes are each node's ways to the others. They advertise deadEnd, so that they find no other way.
	routes     [][]*testenv.TCPProxy
	deadEnd    *testenv.TCPProxy
	js         jetstream.JetStream
	provider   *provider
	receiver   *receiver
	links      []links // by seat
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

// links are a worker's ways to the servers.
type links struct {
	postgres, model *testenv.TCPProxy
	nats            []*testenv.TCPProxy
}

// A worker is one process of `retaind serve`. Its successor takes its seat, and so its ports.
type worker struct {
	*process
	number, seat int
}

// The cluster's ports, counted from its first.
const (
	clientPorts   = 0
	routePorts    = 3
	apiPorts      = 6
	postgresPorts = 9
)

// newCluster starts the servers, and no worker yet.
func newCluster(t *testing.T, r rules, nodes int) *cluster {
	t.Helper()
	return newClusterOn(t, t.TempDir(), r, nodes)
}

// newClusterOn is newCluster with a directory for Postgres's files.
func newClusterOn(t *testing.T, disk string, r rules, nodes int) *cluster {
	t.Helper()
	c := &cluster{t: t, dir: t.TempDir(), disk: disk, port: reservePorts(t), group: newGroup(t), nodes: make([]*process, nodes), seats: make([]*worker, 3)}
	c.rules = r
	c.ctx, c.abort = context.WithCancelCause(context.Background())
	c.provider, c.receiver = newProvider(t), newReceiver(t)
	t.Cleanup(c.close)
	var err error
	c.logs, err = os.MkdirTemp("", "retaind-faults-")
	c.must(err)

	c.startNATS()
	c.createDatabase()
	for range c.seats {
		l := links{postgres: testenv.Proxy(t, c.primary.address), model: testenv.Proxy(t, c.provider.server.Listener.Addr().String())}
		for i := range c.nodes {
			l.nats = append(l.nats, testenv.Proxy(t, loopback(c.port+clientPorts+i)))
		}
		c.links = append(c.links, l)
	}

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
	for _, p := range c.servers {
		if err := p.Stop(); err != nil {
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

// startWorker returns once the process answers, and so handles signals.
func (c *cluster) startWorker(seat int) *worker {
	links := c.links[seat]
	var brokers []string
	for _, link := range links.nats {
		brokers = append(brokers, "nats://"+link.Addr())
	}
	c.mu.Lock()
	w := &worker{number: len(c.workers), seat: seat}
	env := []string{"GORACE=atexit_sleep_ms=0", "DATABASE_URL=" + c.databaseURL(links.postgres.Addr(), databaseName) + "&connect_timeout=5", "NATS_URL=" + strings.Join(brokers, ",")}
	settings := map[string]any{
		"HTTP_ADDR": loopback(c.port + apiPorts + seat), "STREAM_REPLICAS": len(c.nodes),
		"LLM_MODEL": "sim", "LLM_BASE_URL": fmt.Sprintf("http://%s/%d/v1", links.model.Addr(), w.number), "LLM_TIMEOUT": c.timeout, "LLM_MAX_IN_FLIGHT": c.maxInFlight,
		"DAILY_TOKENS": c.dailyTokens, "BANK_DAILY_TOKENS": c.bankTokens,
		"LEASE": c.lease, "DRAIN_TIMEOUT": c.drain, "BACKOFF_BASE": c.backoff, "BACKOFF_CAP": c.backoffCap, "PROBE_INTERVAL": c.backoff,
		"EXTRACT_ATTEMPTS": c.attempts, "AUTO_REPLAYS": c.autoReplays, "BATCH_WAIT": c.batchWait,
		"TASK_RETRY_DELAY": c.backoff, "LINK_CHECK": c.lease,
	}
	if c.extras {
		settings["EMBED_MODEL"], settings["WEBHOOK_URL"], settings["WEBHOOK_SECRET"] = "sim", c.receiver.url(w.number), webhookSecret
	}
	if c.keepsNothing {
		settings["KEEP_STORED"] = 0
	}
	for name, value := range settings {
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
		return c.ask(ctx, w.seat, request{path: probe}, nil)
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

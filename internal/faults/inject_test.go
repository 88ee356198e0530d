//go:build integration && unix

package faults

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/memory"
)

// A fault is one kind of thing that goes wrong. Those of one lane come one after
// another, and the lanes run side by side.
type fault struct {
	name, lane string
	// weight is its share of a run, beyond the one time that every run has it.
	weight int
	inject func(*strike)
}

var faults = []fault{
	{"kill -9 of a worker", "workers", 5, (*strike).killWorker},
	{"SIGSTOP past the lease", "workers", 2, (*strike).freezeWorker},
	{"rolling restart", "workers", 1, (*strike).rollWorkers},
	{"loss of a NATS leader", "nats", 2, (*strike).killLeader},
	{"loss of all NATS nodes", "nats", 1, (*strike).killNodes},
	{"deleted work stream", "nats", 1, (*strike).deleteStream},
	{"deleted consumer", "nats", 2, (*strike).deleteConsumer},
	{"Postgres restart", "postgres", 1, func(s *strike) { s.stopPostgres(syscall.SIGINT) }},
	{"Postgres crash", "postgres", 1, func(s *strike) { s.stopPostgres(syscall.SIGQUIT) }},
	{"cut Postgres connections", "postgres", 5, (*strike).cutLink},
	{"model outage", "model", 2, func(s *strike) { s.failAll(sim.Unavailable, sim.ServerError, sim.Reset) }},
	{"model misconfigured", "model", 1, (*strike).misconfigure},
	{"throttling", "model", 2, func(s *strike) { s.failAll(sim.Throttled) }},
	{"hangs", "model", 2, (*strike).hang},
	{"junk", "model", 2, (*strike).spoilBatches},
	{"flood of requests in a backoff", "model", 3, (*strike).floodFailing},
	{"duplicate events", "clients", 4, (*strike).resend},
	{"flood of requests", "clients", 3, func(s *strike) { s.flood(s.recent()[0].bank) }},
	{"wake", "clients", 3, func(s *strike) { s.order("wake", s.recent()[0].bank, "") }},
	{"replay", "clients", 3, (*strike).replay},
	{"forget a document", "clients", 3, (*strike).forgetDocument},
	{"forget a bank", "clients", 2, func(s *strike) { s.order("forget", s.recent()[0].bank, "") }},
}

// A strike is one injection of a fault.
type strike struct {
	*run
	random *rand.Rand
}

// linger lets a fault last for a drawn time, from half of most up to it.
func (s *strike) linger(most time.Duration) {
	s.sleep(most/2 + time.Duration(s.random.Int64N(int64(most/2))))
}

// recent is one of the latest messages, so that its work is likely under way.
// It spares the greedy bank, whose budget must run out.
func (s *strike) recent() message {
	for i := int(s.sent.Load()) - 1 - s.random.IntN(3); ; i-- {
		if m := s.messages[(i+len(s.messages))%len(s.messages)]; m[0].bank != greedy {
			return m
		}
	}
}

// ambush publishes an event, and catches the calls of one task for it.
func (s *strike) ambush() (caught <-chan catch, disarm func()) {
	m := s.compose(bankName(s.random.IntN(s.size.banks)), "", sound)
	caught, disarm = s.provider.trap(bait{[]memory.Purpose{memory.Extract, memory.Extract, memory.Consolidate}[s.random.IntN(3)], m[0].number})
	s.aside.Go(func() { s.publish(m) })
	return caught, disarm
}

// victim is the worker that an ambush catches in a call, or any if the other
// faults keep it from coming.
func (s *strike) victim(caught <-chan catch) (w *worker, release func()) {
	seat := s.random.IntN(len(s.links))
	select {
	case c := <-caught:
		return s.seated(s.worker(c.worker).seat), c.release
	case <-time.After(s.lease):
		return s.seated(seat), func() {}
	}
}

func (s *strike) killWorker() {
	caught, disarm := s.ambush()
	w, release := s.victim(caught)
	s.kill(w)
	release()
	disarm()
	s.linger(300 * time.Millisecond)
	s.startWorker(w.seat)
}

// freezeWorker thaws a worker that holds a paid answer just when another has
// taken over, and has not yet got its own.
func (s *strike) freezeWorker() {
	caught, disarm := s.ambush()
	defer disarm()
	w, release := s.victim(caught)
	s.freeze(w, func() {
		s.sleep(20 * time.Millisecond) // a signal takes a moment
		release()
		s.sleep(s.lease)
		select {
		case c := <-caught:
			release = c.release
		case <-time.After(s.lease):
		}
	})
	s.sleep(300 * time.Millisecond)
	release()
}

func (s *strike) rollWorkers() {
	for seat := range s.links {
		s.terminate(s.seated(seat), func() {})
		s.startWorker(seat)
	}
}

func (s *strike) killLeader() {
	leader := s.stream([]string{"RETAIN", "RETAIND_WORK"}[s.random.IntN(2)]).Cluster.Leader
	for i, node := range s.nodes {
		if nodeName(i) == leader {
			node.kill()
			s.linger(time.Second)
			s.startNode(i)
		}
	}
}

func (s *strike) killNodes() {
	for _, node := range s.nodes {
		node.kill()
	}
	s.linger(500 * time.Millisecond)
	for i := range s.nodes {
		s.startNode(i)
	}
}

// remove repeats a deletion until it is answered. What it is to delete may not
// have been made again since the last one.
func (s *strike) remove(what string, remove func(context.Context) error) {
	s.retry("delete "+what, 2*time.Second, func(ctx context.Context) error {
		if err := remove(ctx); !errors.Is(err, jetstream.ErrStreamNotFound) && !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return err
		}
		return nil
	})
}

func (s *strike) deleteStream() {
	s.stream("RETAIND_WORK")
	s.remove("the work stream", func(ctx context.Context) error { return s.js.DeleteStream(ctx, "RETAIND_WORK") })
}

func (s *strike) deleteConsumer() {
	target := [][2]string{{"RETAIN", "retaind_intake"}, {"RETAIND_WORK", "retaind_extract"}, {"RETAIND_WORK", "retaind_consolidate"}}[s.random.IntN(3)]
	s.stream(target[0])
	s.remove(target[1], func(ctx context.Context) error { return s.js.DeleteConsumer(ctx, target[0], target[1]) })
}

// stopPostgres sends the server SIGINT for a clean shutdown, or SIGQUIT for one
// that takes crash recovery.
func (s *strike) stopPostgres(signal syscall.Signal) {
	file, err := os.ReadFile(filepath.Join(s.dir, "postgres", "cluster", "data", "postmaster.pid"))
	s.must(err)
	first, _, _ := strings.Cut(string(file), "\n")
	pid, err := strconv.Atoi(first)
	s.must(err)
	s.trouble(cutOff, anyWorker, func() {
		s.must(syscall.Kill(pid, signal))
		s.must(s.postgres.Stop())
		s.linger(500 * time.Millisecond)
		s.startPostgres()
	})
}

// cutLink parts one worker from Postgres, at times for longer than its leases.
func (s *strike) cutLink() {
	link := s.links[s.random.IntN(len(s.links))]
	s.trouble(cutOff, anyWorker, func() { // its seat may change hands meanwhile
		link.Cut()
		defer link.Restore()
		s.linger([]time.Duration{s.lease / 10, s.lease / 2, 2 * s.lease}[s.random.IntN(3)])
	})
}

// spell has the provider misbehave from its next call on, for as long as meanwhile takes.
func (s *strike) spell(pick func(call) sim.Fault, meanwhile func()) {
	struck := make(chan struct{}, 1)
	s.provider.misbehave(func(c call) sim.Fault {
		fault := pick(c)
		if fault != "" && len(struck) == 0 {
			struck <- struct{}{}
		}
		return fault
	})
	defer s.provider.misbehave(nil)
	m := s.compose(bankName(s.random.IntN(s.size.banks)), "", sound, sound) // so that a call is sure to be needed
	s.aside.Go(func() { s.publish(m) })
	select {
	case <-struck:
	case <-time.After(8 * s.lease): // longer than an election in NATS, which stops all calls
	}
	meanwhile()
}

func (s *strike) failAll(kinds ...sim.Fault) {
	kind := kinds[s.random.IntN(len(kinds))]
	s.spell(func(call) sim.Fault { return kind }, func() { s.linger(1500 * time.Millisecond) })
}

// misconfigure lasts until a probe has met it, since only that tells a bad key from a bad event.
func (s *strike) misconfigure() {
	kind := []sim.Fault{sim.BadKey, sim.NoCredit}[s.random.IntN(2)]
	probed := make(chan struct{}, 1)
	s.spell(func(c call) sim.Fault {
		if c.task == memory.Probe && len(probed) == 0 {
			probed <- struct{}{}
		}
		return kind
	}, func() {
		select {
		case <-probed:
		case <-time.After(2 * s.lease):
		}
		s.linger(time.Second)
	})
}

// hang leaves a few calls unanswered until their workers give up on them.
func (s *strike) hang() {
	left := 2 + s.random.IntN(5)
	s.spell(func(call) sim.Fault {
		if left--; left < 0 {
			return ""
		}
		return sim.Hang
	}, func() { s.linger(500 * time.Millisecond) })
}

// spoilBatches answers junk to every call for more than one item. That must
// cost nobody anything, since a last attempt is made alone.
func (s *strike) spoilBatches() {
	kind := []sim.Fault{sim.Junk, sim.InventedIDs, sim.CutOff}[s.random.IntN(3)]
	s.spell(func(c call) sim.Fault {
		if len(c.events) < 2 {
			return ""
		}
		return kind
	}, func() { s.linger(500 * time.Millisecond) })
}

// floodFailing fails the next bank that consolidates, and floods it with
// requests, none of which may cut its backoff short.
func (s *strike) floodFailing() {
	failing, bank := make(chan string, 1), ""
	s.spell(func(c call) sim.Fault {
		if c.task != memory.Consolidate {
			return ""
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if bank == "" {
			bank = s.bankOf(c)
			failing <- bank
		}
		if s.bankOf(c) != bank {
			return ""
		}
		return sim.Unavailable
	}, func() {
		if len(failing) > 0 {
			s.flood(<-failing)
		}
	})
}

func (s *strike) flood(bank string) {
	for range 20 {
		for i := range 10 {
			// Whether a request arrives must make no difference.
			_ = s.js.Conn().Publish("retaind.work."+[]string{"consolidate", "extract"}[i%2]+"."+memory.EncodeBank(bank), nil)
		}
		s.sleep(s.backoff / 5)
	}
}

// resend publishes again some messages that are still being worked on, and some old ones.
func (s *strike) resend() {
	for range 5 {
		s.publish(s.recent())
		s.publish(s.messages[s.random.IntN(max(1, int(s.sent.Load())))])
	}
}

// replay picks a bank that was sent poison, if one has been.
func (s *strike) replay() {
	poisoned := slices.DeleteFunc(slices.Clone(s.messages[:s.sent.Load()]), func(m message) bool {
		return !slices.ContainsFunc(m, func(e *event) bool { return e.nature.poison() || e.nature == bitter })
	})
	poisoned = append(poisoned, s.recent())
	s.order("replay", poisoned[s.random.IntN(len(poisoned))][0].bank, "")
}

func (s *strike) forgetDocument() {
	e := s.recent()[0]
	if e.document == "" {
		s.order("forget", e.bank, "diary")
	} else {
		s.order("forget", e.bank, e.document)
	}
}

//go:build integration && unix

package faults

import (
	"context"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/internal/testenv"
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
	{"worker_killed", "workers", 6, (*strike).killWorker},
	{"worker_frozen", "workers", 2, (*strike).freezeWorker},
	{"rolling_restart", "workers", 1, (*strike).rollWorkers},

	{"nats_leader_killed", "nats", 2, (*strike).killLeader},
	{"nats_all_killed", "nats", 1, (*strike).killNodes},
	{"nats_partition", "nats", 1, (*strike).partition},
	{"nats_full", "nats", 1, (*strike).fillStorage},
	{"stream_deleted", "nats", 1, (*strike).deleteStream},
	{"consumer_deleted", "nats", 2, (*strike).deleteConsumer},
	{"nats_silent", "nats links", 2, (*strike).silenceNATS},

	{"postgres_restart", "postgres", 1, func(s *strike) { s.stopPostgres(syscall.SIGINT) }},
	{"postgres_crash", "postgres", 1, func(s *strike) { s.stopPostgres(syscall.SIGQUIT) }},
	{"postgres_cut", "postgres", 4, (*strike).cutLink},
	{"postgres_silent", "postgres", 1, (*strike).silencePostgres},
	// These copy the database, so they are rare.
	{"failover", "postgres", 1, func(s *strike) { s.failOver(true, s.changesToLose()) }},
	{"failover_read_only", "postgres", 0, func(s *strike) { s.failOver(false, s.changesToLose()) }},
	{"restore", "postgres", 0, func(s *strike) { s.restore(s.changesToLose()) }},

	{"model_outage", "model", 2, func(s *strike) { s.failAll(sim.Unavailable, sim.ServerError, sim.Reset) }},
	{"model_misconfigured", "model", 1, (*strike).misconfigure},
	{"model_throttles", "model", 2, func(s *strike) { s.failAll(sim.Throttled) }},
	{"model_hangs", "model", 2, (*strike).hang},
	{"model_junk", "model", 2, (*strike).spoilBatches},
	{"flood_in_backoff", "model", 3, (*strike).floodFailing},
	{"model_silent", "model link", 1, (*strike).silenceModel},
	{"webhook_outage", "webhook", 2, (*strike).failWebhooks},

	{"resend", "clients", 4, (*strike).resend},
	{"flood", "clients", 3, func(s *strike) { s.flood(s.recent()[0].bank) }},
	{"wake", "clients", 3, func(s *strike) { s.order(order{verb: wake, bank: s.recent()[0].bank}) }},
	{"replay", "clients", 3, (*strike).replay},
	{"mental_model", "clients", 2, func(s *strike) { s.order(order{verb: define, bank: s.recent()[0].bank}) }},
	{"forget_document", "owners", 3, (*strike).forgetDocument},
	{"forget_bank", "owners", 2, func(s *strike) { s.order(order{verb: forget, bank: s.recent()[0].bank}) }},
	{"delete_event", "owners", 3, func(s *strike) { s.erase(deleteEvent) }},
	{"delete_fact", "owners", 3, func(s *strike) { s.erase(deleteFact) }},
	{"correct_fact", "owners", 3, func(s *strike) { s.erase(correct) }},
	{"revoke_key", "owners", 2, func(s *strike) { s.revoke(s.makeKey()) }},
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

// reset ends a silence, and the connections that it caught.
func reset(links ...*testenv.TCPProxy) {
	for _, link := range links {
		link.Cut()
		link.Restore()
	}
}

// silence has a seat's links pass nothing on, with no reset. Then new connections work
// again, and the worker must find out by itself that its old ones are dead.
func (s *strike) silence(seat int, links ...*testenv.TCPProxy) {
	for _, link := range links {
		link.Silence()
	}
	s.linger(s.lease)
	for _, link := range links {
		link.Restore()
	}
	// A flush takes an answer from both NATS and Postgres.
	s.retry("a worker's way back from a silent link", 2*s.lease, func(ctx context.Context) error {
		return s.ask(ctx, seat, request{method: "POST", path: bankPath("nobody") + "/flush"}, nil)
	})
	reset(links...) // as the server's keepalives would in the end
}

func (s *strike) silenceNATS() {
	seat := s.random.IntN(len(s.links))
	s.silence(seat, s.links[seat].nats...)
}

func (s *strike) silencePostgres() {
	seat := s.random.IntN(len(s.links))
	s.trouble(cutOff, anyWorker, func() { s.silence(seat, s.links[seat].postgres) })
}

// silenceModel lasts until the calls that it caught have timed out.
func (s *strike) silenceModel() {
	link := s.links[s.random.IntN(len(s.links))].model
	s.trouble(cutOff, anyWorker, func() {
		link.Silence()
		defer reset(link)
		s.sleep(s.timeout)
		s.linger(time.Second)
	})
}

func (s *strike) failWebhooks() {
	s.receiver.down.Store(true)
	defer s.receiver.down.Store(false)
	s.linger(s.lease)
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
	s.order(order{verb: replay, bank: poisoned[s.random.IntN(len(poisoned))][0].bank})
}

package persistence

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/policy"
)

// A stage drives the protocol step by step, as workers would, with no NATS.
type stage struct {
	*Writer
	t    *testing.T
	sent atomic.Int64
}

func newStage(t *testing.T) *stage {
	t.Helper()
	t.Parallel()
	store, err := Open(context.Background(), testenv.Database(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(store.Close)
	if _, err := store.Migrate(t.Context()); err != nil {
		t.Fatal(err)
	}
	p := policy.Default()
	p.ExtractAttempts, p.Lease, p.BackoffBase, p.BackoffCap = 1000, time.Hour, time.Hour, time.Hour
	return &stage{Writer: store.Writer(Rules{Policy: p}), t: t}
}

func (s *stage) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Error(err)
	}
}

func (s *stage) exec(sql string, args ...any) {
	s.t.Helper()
	_, err := s.db.Pool.Exec(s.t.Context(), sql, args...)
	s.check(err)
}

func (s *stage) number(sql string, args ...any) (n int) {
	s.t.Helper()
	s.check(s.db.Pool.QueryRow(s.t.Context(), sql, args...).Scan(&n))
	return n
}

// retain stores a new event in each bank, in one transaction, and returns the requests.
func (s *stage) retain(banks ...string) []Request {
	var deliveries []Delivery
	for _, bank := range banks {
		id := fmt.Sprint(s.sent.Add(1))
		deliveries = append(deliveries, Delivery{
			Parsed: memory.Parsed{Bank: bank, Events: []memory.Event{{ID: id, Content: "event " + id}}}, Identity: id, Published: time.Now(),
		})
	}
	stored, err := s.Intake(s.t.Context(), deliveries)
	s.check(err)
	return stored.Requests
}

func (s *stage) deliver(bank, message string) (policy.Verb, *Round) {
	reply, round, err := s.Claim(s.t.Context(), Request{policy.Extract, bank}, message, 100)
	s.check(err)
	return reply.Verb, round
}

// finish commits a round whose one call went as the class says, and gave the facts.
func (s *stage) finish(r *Round, class policy.Class, facts ...string) (policy.Verb, error) {
	call := &Call{Tasks: r.Tasks, Failure: policy.Failure{Class: class}}
	for _, text := range facts {
		call.Answer.Facts = append(call.Answer.Facts, memory.Fact{Text: text, Time: time.Now(), StatedAt: time.Now(), Sources: []int64{r.Tasks[0].ID}})
	}
	if r.Calls = nil; len(r.Tasks) > 0 {
		r.Calls = []*Call{call}
	}
	result, err := s.Commit(s.t.Context(), r)
	return result.Reply.Verb, err
}

// hold takes a lock in a transaction of its own, until release.
func (s *stage) hold(sql string) (release func()) {
	tx, err := s.db.Pool.Begin(s.t.Context())
	if err != nil {
		s.t.Fatal(err)
	}
	_, err = tx.Exec(s.t.Context(), sql)
	s.check(err)
	release = func() { _ = tx.Rollback(context.Background()) }
	s.t.Cleanup(release)
	return release
}

// pause stops any transaction at the given moment, such as "BEFORE INSERT ON events", until resume.
func (s *stage) pause(moment string) (resume func()) {
	s.exec(`CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			PERFORM set_config('lock_timeout', '0', true), pg_advisory_xact_lock_shared(1);
			RETURN NULL;
		END $$;
		CREATE TRIGGER pause ` + moment + ` FOR EACH STATEMENT EXECUTE FUNCTION pause()`)
	return s.hold(`SELECT pg_advisory_xact_lock(1)`)
}

// race starts step, and returns once it has ended or is the nth to wait for a lock.
func (s *stage) race(nth int, step func()) (ended <-chan struct{}) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		step()
	}()
	testenv.Eventually(s.t, "the step ends or waits", func() bool {
		select {
		case <-done:
			return true
		default:
			return s.number(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`) >= nth
		}
	})
	return done
}

// A round ends while an event for its bank is being stored. Whichever gets
// there first, the event must be left with an operation and a message for it.
func TestWorkOwedAsARoundEndsIsNeverStranded(t *testing.T) {
	for name, c := range map[string]struct {
		moment        string
		producerFirst bool
	}{
		"the producer locks before it writes":   {"BEFORE INSERT ON events", true},
		"done looks again after it has waited":  {"AFTER INSERT ON chunks", true},
		"the producer looks again after a wait": {"BEFORE DELETE ON operations", false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.retain("ana")
			_, round := s.deliver("ana", "m1")
			var requests []Request
			var verb policy.Verb
			steps := []func(){
				func() { requests = s.retain("ana") },
				func() {
					var err error
					verb, err = s.finish(round, policy.OK)
					s.check(err)
				},
			}
			if !c.producerFirst {
				steps[0], steps[1] = steps[1], steps[0]
			}
			resume := s.pause(c.moment)
			first, second := s.race(1, steps[0]), s.race(2, steps[1])
			resume()
			<-first
			<-second
			if s.number(`SELECT count(*) FROM operations`) != 1 || (verb == policy.Yield) == (len(requests) == 1) {
				t.Errorf("stranded, or asked for twice: the round got %s, and the producer %v", verb, requests)
			}
		})
	}
}

func TestStaleRoundCommitsNothingEvenToANewRow(t *testing.T) {
	s := newStage(t)
	s.retain("ana")
	_, stale := s.deliver("ana", "m1")
	refused := func(when string) {
		t.Helper()
		_, _, admit := s.Admit(t.Context(), stale, []*Call{{Tasks: stale.Tasks}}, true)
		_, commit := s.finish(stale, policy.OK, "stale")
		for _, err := range []error{s.Renew(t.Context(), stale), admit, commit} {
			if !errors.Is(err, ErrFenced) || s.number(`SELECT count(*) FROM facts WHERE text = 'stale'`) > 0 {
				t.Errorf("%s: got %v, or the fact was saved", when, err)
			}
		}
	}

	s.exec(`UPDATE operations SET lease_until = now()`)
	_, successor := s.deliver("ana", "m1")
	if s.number(`SELECT retries FROM operations`) != 1 {
		t.Error("the takeover was not counted as a retry")
	}
	refused("after a takeover")
	if verb, err := s.finish(successor, policy.OK); verb != policy.Done {
		t.Fatal(verb, err)
	}
	refused("with no row")
	s.retain("ana")
	s.deliver("ana", "m1")
	refused("on a new row")
}

func TestBanksAreLockedInOneOrder(t *testing.T) {
	s := newStage(t)
	s.retain("a", "b", "c")
	release := s.hold(`SELECT FROM banks WHERE bank = 'b' FOR UPDATE`)
	forward := s.race(1, func() { s.retain("a", "b", "c") })
	backward := s.race(2, func() { s.retain("c", "b", "a") })
	release()
	<-forward
	<-backward
	if n := s.number(`SELECT count(*) FROM events`); n != 9 {
		t.Errorf("%d events, want 9", n)
	}
}

func TestLockedBankHoldsUpNoOtherRound(t *testing.T) {
	s := newStage(t)
	s.retain("locked", "free")
	release := s.hold(`SELECT FROM banks WHERE bank = 'locked' FOR UPDATE`)
	var locked policy.Verb
	waiting := s.race(1, func() { locked, _ = s.deliver("locked", "m1") })
	free, _ := s.deliver("free", "m2")
	release()
	<-waiting
	if free != policy.Run || locked != policy.Run {
		t.Errorf("got %s and %s", free, locked)
	}
}

func TestSweepWakesOnlyWhatIsOverdue(t *testing.T) {
	s := newStage(t)
	s.retain("overdue", "patient")
	// A late ack has taken away the message that owns it.
	s.exec(`UPDATE operations SET owner = 'acked', sweep_at = now() WHERE bank = 'overdue'`)
	for _, want := range []int{1, 0} {
		requests, err := s.Sweep(t.Context(), []policy.Kind{policy.Extract})
		if s.check(err); len(requests) != want {
			t.Fatalf("got %v, want %d", requests, want)
		}
	}
	if verb, _ := s.deliver("overdue", "fresh"); verb != policy.Run {
		t.Errorf("the sweep's request got %s", verb)
	}
}

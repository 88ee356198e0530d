package persistence

import (
	"errors"
	"flag"
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/retaind/retaind/policy"
)

func init() {
	// The command line is parsed later, and may override these.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "40")); err != nil {
		panic(err)
	}
}

// naive is the protocol for one bank's extraction, with no clock and no database.
type naive struct {
	exists, live, parked, woken bool
	owner                       string
	holder                      *Round // the only round that may commit
	due, deferred               int    // tasks
}

func (n *naive) deliver(message string) policy.Verb {
	switch {
	case !n.exists:
		return policy.Done
	case n.owner != "" && n.owner != message:
		return policy.Collapse
	}
	n.owner = message
	switch {
	case n.live:
		return policy.Ignore
	case n.parked:
		return policy.Park
	}
	n.live, n.woken = true, false
	return policy.Run
}

func (n *naive) finish(tasks int, ok bool) policy.Verb {
	n.holder, n.live, n.due = nil, false, n.due-tasks
	switch {
	case !ok && n.woken:
		n.due += tasks
	case !ok:
		n.deferred += tasks
	}
	switch {
	case n.due+n.deferred == 0:
		*n = naive{}
		return policy.Done
	case n.due > 0 || n.woken:
		n.owner = ""
		return policy.Yield
	default:
		n.parked = true
		return policy.Park
	}
}

func TestClaimProtocolAgreesWithANaiveModel(t *testing.T) {
	s := newStage(t)
	banks := 0
	rapid.Check(t, func(t *rapid.T) {
		banks++
		bank := fmt.Sprint("bank", banks)
		var model naive
		var rounds []*Round
		agree := func(t *rapid.T, got, want any) {
			t.Helper()
			if got != want {
				t.Fatalf("got %v, want %v, with the model at %+v", got, want, model)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"retain": func(t *rapid.T) {
				asks := !model.exists || model.parked
				agree(t, len(s.retain(bank)) == 1, asks)
				if model.exists, model.due = true, model.due+1; asks {
					model.owner, model.parked = "", false
				}
			},
			"deliver": func(t *rapid.T) {
				message := rapid.SampledFrom([]string{"m1", "m2"}).Draw(t, "message")
				verb, round := s.deliver(bank, message)
				if agree(t, verb, model.deliver(message)); round != nil {
					agree(t, len(round.Tasks), model.due)
					model.holder, rounds = round, append(rounds, round)
				}
			},
			"finish": func(t *rapid.T) {
				if len(rounds) == 0 {
					t.Skip("no round has started")
				}
				round := rounds[max(0, len(rounds)-rapid.IntRange(1, 2).Draw(t, "age"))]
				class := rapid.SampledFrom([]policy.Class{policy.OK, policy.BadOutput}).Draw(t, "class")
				verb, err := s.finish(round, class)
				if agree(t, errors.Is(err, ErrFenced), round != model.holder); round == model.holder {
					agree(t, verb, model.finish(len(round.Tasks), class == policy.OK))
				}
			},
			"lease runs out": func(*rapid.T) {
				s.exec(`UPDATE operations SET lease_until = now() WHERE bank = $1 AND lease_until IS NOT NULL`, bank)
				model.live = false
			},
			"wake": func(t *rapid.T) {
				_, requests, err := s.Wake(s.t.Context(), bank)
				s.check(err)
				agree(t, len(requests) == 1, model.exists && !model.live)
				if model.due, model.deferred, model.parked = model.due+model.deferred, 0, false; model.live {
					model.woken = true
				} else {
					model.owner = ""
				}
			},
			"": func(t *rapid.T) {
				agree(t, s.number(`SELECT count(*) FROM operations WHERE bank = $1`, bank) == 1, model.exists)
				agree(t, s.number(`SELECT coalesce(sum(pending), 0) FROM banks WHERE bank = $1`, bank), model.due+model.deferred)
			},
		})
	})
}

//go:build integration && unix

package faults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/retaind/retaind/internal/view"
)

// request is what carries an order out.
func (o order) request() request {
	bank := bankPath(o.bank)
	switch o.verb {
	case forget:
		if o.document != "" {
			bank += "/documents/" + o.document
		}
		return request{method: "DELETE", path: bank}
	case deleteEvent:
		return request{method: "DELETE", path: bank + "/events/" + o.event.id()}
	case deleteFact:
		return request{method: "DELETE", path: fmt.Sprint(bank, "/facts/", o.fact)}
	case correct:
		return request{method: "PATCH", path: fmt.Sprint(bank, "/facts/", o.fact), body: map[string]string{"text": o.text}}
	case define:
		return request{method: "PUT", path: bank + "/mental-models/stock", body: map[string]string{"question": questionOf(o.bank)}}
	case replay:
		return request{method: "POST", path: bank + "/replay", body: view.Replay{}}
	default:
		return request{method: "POST", path: bank + "/" + o.verb}
	}
}

// order repeats an order until a worker says that it is done, or that its item is not there.
func (c *cluster) order(o order) {
	o.from = time.Now()
	c.retry(o.verb, waitLimit, func(ctx context.Context) error {
		o.lastTry, o.tries = time.Now(), o.tries+1
		err := c.ask(ctx, c.someSeat(), o.request(), nil)
		if o.unsure = o.event != nil && statusOf(err) == http.StatusNotFound; o.unsure {
			return nil
		}
		return err
	})
	o.to = time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.orders = append(c.orders, o)
}

func (s *strike) forgetDocument() {
	e := s.recent()[0]
	s.order(order{verb: forget, bank: e.bank, document: cmp.Or(e.document, "diary")})
}

// erase deletes or corrects the latest event with a fact in some bank. No event is erased twice.
func (s *strike) erase(verb string) {
	o := order{verb: verb}
	s.retry("find a fact to erase", waitLimit, func(context.Context) error {
		if o.bank = s.messages[s.random.IntN(max(1, int(s.sent.Load())))][0].bank; o.bank == greedy {
			o.bank = bankName(s.random.IntN(s.size.banks))
		}
		facts := list[view.Fact](s.cluster, bankPath(o.bank)+"/facts", "")
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, f := range facts {
			n := numberIn(crate, f.Text)
			hasTwin := n+1 < len(s.events) && s.events[n+1].nature == twin
			if e := s.events[n]; !e.chosen && !hasTwin && e.nature != bitter && (o.event == nil || n > o.event.number) {
				o.event, o.fact, o.text = e, f.ID, strings.Replace(f.Text, " is ", " is truly ", 1)
			}
		}
		if o.event == nil {
			return errors.New("there is none")
		}
		o.event.chosen = true
		return nil
	})
	s.order(o)
}

func (s *strike) makeKey() *key { return s.keyFor(tenants[s.random.IntN(len(tenants))]) }

func (c *cluster) keyFor(tenant string) *key {
	var made view.NewKey
	asked := view.KeyRequest{Scope: view.Scope{Tenant: tenant}, Access: "read"}
	c.retry("make a key", waitLimit, func(ctx context.Context) error {
		return c.ask(ctx, c.someSeat(), request{method: "POST", path: "/v1/keys", body: asked}, &made)
	})
	k := &key{id: made.ID, secret: made.Secret, tenant: asked.Tenant}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.keys = append(c.keys, k)
	return k
}

// revoke takes a 404 for done, as an operator would.
func (c *cluster) revoke(k *key) {
	c.retry("revoke a key", waitLimit, func(ctx context.Context) error {
		if err := c.ask(ctx, c.someSeat(), request{method: "DELETE", path: "/v1/keys/" + k.id}, nil); statusOf(err) != http.StatusNotFound {
			return err
		}
		return nil
	})
	k.revoked = time.Now()
}

// changesToLose returns what to do in the time that Postgres will lose: one change of each
// kind, beside the publishers' events. If other faults hold them up, it leaves them running.
func (s *strike) changesToLose() func() {
	old := s.makeKey()
	return func() {
		done := make(chan struct{}, 8)
		changes := []func(*strike){
			func(s *strike) { s.erase(deleteEvent) }, func(s *strike) { s.erase(deleteFact) }, func(s *strike) { s.erase(correct) },
			func(s *strike) { s.revoke(old) }, func(s *strike) { s.makeKey() }, (*strike).forgetDocument,
		}
		for _, change := range changes {
			own := &strike{s.run, rand.New(rand.NewPCG(s.random.Uint64(), 0))}
			s.aside.Go(func() {
				change(own)
				done <- struct{}{}
			})
		}
		s.linger(time.Second)
		patience, stop := context.WithTimeout(s.ctx, s.lease)
		defer stop()
		for range changes {
			select {
			case <-done:
			case <-patience.Done():
			}
		}
	}
}

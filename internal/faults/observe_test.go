//go:build integration && unix

package faults

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/retaind/retaind/internal/view"
)

// A kept connection would hide from an order how often it was sent.
var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// A request is one of the API. It is a GET unless it has a method, and the fleet's unless it has a key.
type request struct {
	method, path, key string
	body              any
}

// A refusal is an answer that is not a 2xx.
type refusal struct {
	status int
	said   []byte
}

func (r refusal) Error() string { return fmt.Sprintf("%d: %s", r.status, r.said) }

// statusOf is that of a refusal, or else 0.
func statusOf(err error) int {
	r, _ := errors.AsType[refusal](err)
	return r.status
}

// ask makes one request of the worker in a seat.
func (c *cluster) ask(ctx context.Context, seat int, r request, answer any) error {
	var body io.Reader
	if r.body != nil {
		body = bytes.NewReader(encode(r.body))
	}
	request, err := http.NewRequestWithContext(ctx, r.method, "http://"+loopback(c.port+apiPorts+seat)+r.path, body)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if r.key != "" {
		request.Header.Set("Authorization", "Bearer "+r.key)
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		said, _ := io.ReadAll(response.Body)
		return refusal{response.StatusCode, said}
	}
	if answer == nil {
		return nil
	}
	return json.NewDecoder(response.Body).Decode(answer)
}

// someSeat is that of any worker that was ever started, and may be down now.
func (c *cluster) someSeat() int {
	for {
		if w := c.seated(rand.IntN(len(c.links))); w != nil {
			return w.seat
		}
	}
}

func get[T any](c *cluster, path string) (answer T) {
	c.retry("GET "+path, waitLimit, func(ctx context.Context) error {
		answer = *new(T)
		return c.ask(ctx, c.someSeat(), request{path: path}, &answer)
	})
	return answer
}

func list[T any](c *cluster, path, query string) (items []T) {
	for cursor := ""; ; {
		page := get[view.List[T]](c, path+"?limit=1000"+query+cursor)
		if items = append(items, page.Items...); page.Next == "" {
			return items
		}
		cursor = "&cursor=" + page.Next
	}
}

func bankPath(bank string) string { return "/v1/banks/" + url.PathEscape(bank) }

// takePulse records the times in which the worker in a seat is slow to answer.
// A busy machine freezes a process as surely as SIGSTOP does.
func (c *cluster) takePulse(ctx context.Context, seat int) {
	for last := time.Now(); ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		w := c.seated(seat)
		if w != nil {
			_ = c.ask(ctx, seat, request{path: "/readyz"}, nil) // only the time matters
		}
		beat := span{last, time.Now()}
		if last = beat.to; w != nil && beat.to.Sub(beat.from) > c.lease/2 {
			c.mu.Lock()
			c.troubles = append(c.troubles, trouble{beat, frozen, w.number})
			c.mu.Unlock()
		}
	}
}

// watch waits for the status to meet a condition. It gives up, and leaves the
// verdict to the checks, once no work has been finished for too long.
func (c *cluster) watch(met func(view.Status) bool) (view.Status, bool) {
	var counts view.Counts
	for moved := time.Now(); ; c.sleep(400 * time.Millisecond) {
		s := get[view.Status](c, "/v1/status")
		if s.Counts != counts {
			counts, moved = s.Counts, time.Now()
		}
		if met(s) {
			return s, true
		}
		if c.stuck = c.stuck || time.Since(moved) > waitLimit; c.stuck {
			return s, false
		}
	}
}

func (c *cluster) stored(stream string) uint64 { return c.stream(stream).State.Msgs }

// atRest reports whether nothing is pending, queued or due for an automatic replay.
func (c *cluster) atRest(s view.Status) bool {
	idle := func(s view.Status) bool {
		return s.Backlog == 0 && s.Events.Pending == 0 && s.Facts.Unconsolidated == 0 && s.Operations == view.OperationCounts{} && s.Model.CallsInFlight == 0
	}
	return idle(s) && c.stored("RETAIN") == 0 && c.stored("RETAIND_WORK") == 0 &&
		!slices.ContainsFunc(list[view.Failure](c, "/v1/failures", "&kind=extract&cause=unavailable"),
			func(f view.Failure) bool { return f.Replays < c.autoReplays }) &&
		idle(get[view.Status](c, "/v1/status")) // a replay may have begun between the looks
}

// replayExtras does what an operator would for the work that gives up in an outage.
func (c *cluster) replayExtras() {
	for _, kind := range []string{"webhook", "refresh", "embed"} {
		c.retry("replay "+kind, waitLimit, func(ctx context.Context) error {
			return c.ask(ctx, c.someSeat(), request{method: "POST", path: "/v1/replay", body: view.Replay{Kind: kind}}, nil)
		})
	}
}

// tryKeys records what each key opens.
func (c *cluster) tryKeys() {
	const trustedFor = 5 * time.Second
	for _, k := range c.keys {
		c.sleep(time.Until(k.revoked.Add(trustedFor)))
		for bank, status := range map[string]*int{k.tenant + ".any": &k.own, "other.any": &k.foreign} {
			c.retry("try a key", waitLimit, func(ctx context.Context) error {
				err := c.ask(ctx, c.someSeat(), request{path: bankPath(bank) + "/facts", key: k.secret}, nil)
				if *status = cmp.Or(statusOf(err), http.StatusOK); *status/100 == 4 {
					return nil
				}
				return err
			})
		}
	}
}

// finish waits for the fleet to come to rest, and completes the history.
func (c *cluster) finish() *history {
	c.provider.disarm(func(bait) bool { return true })
	if s, _ := c.watch(c.atRest); s.Failed != (view.FailedCounts{}) {
		c.replayExtras()
		c.watch(c.atRest)
	}
	if c.stuck {
		c.t.Errorf("the fleet did not come to rest; it has the operations %.2000s", fmt.Sprintf("%+v", list[view.Operation](c, "/v1/operations", "")))
	}
	c.end.rested = time.Now()
	c.banks = map[string]holdings{}
	banks := make(chan string, len(c.events))
	for _, e := range c.events {
		if _, seen := c.banks[e.bank]; !seen {
			c.banks[e.bank] = holdings{}
			banks <- e.bank
		}
	}
	close(banks)
	var readers sync.WaitGroup
	for range 3 {
		readers.Go(func() {
			for bank := range banks {
				held := holdings{
					list[view.Event](c, bankPath(bank)+"/events", ""),
					list[view.Fact](c, bankPath(bank)+"/facts", ""),
					list[view.Observation](c, bankPath(bank)+"/observations", "&state=all"),
					list[view.MentalModel](c, bankPath(bank)+"/mental-models", ""),
				}
				c.mu.Lock()
				c.banks[bank] = held
				c.mu.Unlock()
			}
		})
	}
	readers.Wait()
	c.vectors = c.readVectors()
	c.tryKeys()
	// Silence can only be waited out. Any retry or replay would come within this.
	c.sleep(time.Until(c.end.rested.Add(c.backoffCap + 2*c.backoff)))
	c.end.status = get[view.Status](c, "/v1/status")
	c.end.retainMessages, c.end.workMessages = c.stored("RETAIN"), c.stored("RETAIND_WORK")
	c.calls, c.deliveries = c.provider.log(), c.receiver.log()
	c.stopPulses()
	return &c.history
}

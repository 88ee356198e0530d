//go:build integration && unix

package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/retaind/retaind/internal/view"
)

// A kept connection would hide from an order how often it was sent.
var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// ask makes one request of the worker in a seat.
func (c *cluster) ask(ctx context.Context, seat int, method, path string, answer any) error {
	var body io.Reader
	if strings.HasSuffix(path, "/replay") {
		body = strings.NewReader("{}")
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://"+loopback(c.port+apiPorts+seat)+path, body)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		said, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s: %s", response.Status, said)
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
		return c.ask(ctx, c.someSeat(), "GET", path, &answer)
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

// order has an operator wake, replay or forget, until a worker says that it is done.
func (c *cluster) order(verb, bank, document string) {
	o := order{span: span{from: time.Now()}, verb: verb, bank: bank, document: document}
	method, path := "POST", bankPath(bank)+"/"+verb
	if verb == "forget" {
		method, path = "DELETE", bankPath(bank)
	}
	if document != "" {
		path += "/documents/" + document
	}
	c.retry(verb, waitLimit, func(ctx context.Context) error {
		o.lastTry, o.tries = time.Now(), o.tries+1
		return c.ask(ctx, c.someSeat(), method, path, nil)
	})
	o.to = time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.orders = append(c.orders, o)
}

// takePulse records the times in which the worker in a seat is slow to answer.
// A busy machine freezes a process as surely as SIGSTOP does.
func (c *cluster) takePulse(ctx context.Context, seat int) {
	for last := time.Now(); ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		w := c.seated(seat)
		if w != nil {
			_ = c.ask(ctx, seat, "GET", "/readyz", nil) // only the time matters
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
	for moved := time.Now(); ; c.sleep(200 * time.Millisecond) {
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

// finish waits for the fleet to come to rest, and completes the history.
func (c *cluster) finish() *history {
	c.provider.disarm(func(bait) bool { return true })
	if _, ok := c.watch(c.atRest); !ok || c.stuck {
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
				}
				c.mu.Lock()
				c.banks[bank] = held
				c.mu.Unlock()
			}
		})
	}
	readers.Wait()
	// Silence can only be waited out. Any retry or replay would come within this.
	c.sleep(time.Until(c.end.rested.Add(c.backoffCap + 2*c.backoff)))
	c.end.status = get[view.Status](c, "/v1/status")
	c.end.retainMessages, c.end.workMessages = c.stored("RETAIN"), c.stored("RETAIND_WORK")
	c.calls = c.provider.log()
	c.stopPulses()
	return &c.history
}

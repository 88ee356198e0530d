//go:build integration && unix

package faults

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
)

// calm is for a test of one fault, where no call may time out.
func calm(lease time.Duration) rules {
	r := hurried
	r.lease, r.timeout, r.backoffCap, r.maxInFlight = lease, waitLimit, r.backoff, 0
	return r
}

// lure publishes an event to a bank, and catches every call of the task for it.
func (c *cluster) lure(bank string, n nature, task memory.Purpose) (*event, <-chan catch) {
	m := c.compose(bank, "", n)
	caught, _ := c.provider.trap(bait{task, m[0].number})
	c.publish(m)
	return m[0], caught
}

func (c *cluster) next(caught <-chan catch) catch {
	select {
	case call := <-caught:
		return call
	case <-c.ctx.Done():
		c.must(context.Cause(c.ctx))
	case <-time.After(waitLimit):
		c.must(errors.New("the call did not come"))
	}
	return catch{}
}

func TestKilledWorkersWorkResumesWithinTwoLeases(t *testing.T) {
	t.Parallel()
	c := newCluster(t, calm(10*time.Second), 1)
	victim := c.startReady(0)
	var traps []<-chan catch
	for _, task := range []memory.Purpose{memory.Extract, memory.Consolidate} {
		_, caught := c.lure(string(task), sound, task)
		c.next(caught)
		traps = append(traps, caught)
	}
	c.startReady(1)

	died := time.Now()
	c.kill(victim)
	for _, caught := range traps {
		again := c.next(caught)
		again.release()
		took := again.from.Sub(died)
		t.Logf("%s resumed after %.1f s, which is %.2f leases", again.task, took.Seconds(), float64(took)/float64(c.lease))
		if took > 2*c.lease {
			t.Errorf("that is more than two leases of %s", c.lease)
		}
	}
	c.finish().check(t)
}

func TestSIGTERMFinishesWhatItCanAndRefundsTheRest(t *testing.T) {
	t.Parallel()
	// An attempt that was kept would be the last, and a lease that was kept would outlast the test.
	r := calm(time.Hour)
	r.attempts, r.autoReplays, r.drain = 1, 0, 5*time.Second
	c := newCluster(t, r, 1)
	w := c.startReady(0)
	quick, quickCalls := c.lure("quick", sound, memory.Extract)
	slow, slowCalls := c.lure("slow", sound, memory.Extract)
	answer := c.next(quickCalls)
	c.next(slowCalls)

	c.terminate(w, func() {
		c.sleep(r.drain / 10) // so that the answer comes in the drain, not before it
		answer.release()
	})
	c.startReady(0)
	c.next(slowCalls).release()
	h := c.finish()
	h.check(t)
	if calls := h.callsByEvent(memory.Extract); len(calls[quick.number]) != 1 || len(calls[slow.number]) != 2 {
		t.Errorf("the calls were %v; want one for the quick event and two for the slow one", calls)
	}
}

func TestCrashLoopCannotPassTheCap(t *testing.T) {
	t.Parallel()
	r := calm(2 * time.Second)
	r.autoReplays = 0
	c := newCluster(t, r, 1)
	w := c.startReady(0)
	e, caught := c.lure("bank", fatal, memory.Extract)
	crashes := 0
	c.watch(func(s view.Status) bool {
		if len(caught) > 0 {
			<-caught
			c.kill(w)
			w, crashes = c.startReady(0), crashes+1
		}
		return s.Events.GaveUp == 1 || crashes > r.attempts
	})
	if crashes != r.attempts {
		t.Fatalf("%v crashed %d workers, and has %d attempts", e, crashes, r.attempts)
	}
	c.finish().check(t)
}

func TestFrozenWorkerCannotCommit(t *testing.T) {
	t.Parallel()
	c := newCluster(t, calm(5*time.Second), 1)
	stale := c.startReady(0)
	// On waking, each round's commit races with the heartbeat that would cancel
	// it. Of several, some get as far as the fence.
	var traps []<-chan catch
	var held []catch
	for i := range 8 {
		_, caught := c.lure(bankName(i), sound, memory.Extract)
		traps, held = append(traps, caught), append(held, c.next(caught))
	}
	c.startReady(1)

	c.freeze(stale, func() {
		c.sleep(c.lease / 10) // a signal takes a moment
		for i, caught := range traps {
			held[i].release()
			held[i] = c.next(caught)
		}
	})
	c.await(stale, "/readyz")
	c.sleep(c.lease / 3) // its chance to commit, which must leave no trace to wait for
	for _, call := range held {
		call.release()
	}
	c.finish().check(t)
}

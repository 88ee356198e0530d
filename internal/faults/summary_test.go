//go:build integration && unix

package faults

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/internal/view"
)

// verdict is a run's one line.
func (r *run) verdict(t *testing.T, seed uint64, took time.Duration) string {
	verdict, acked := "PASS", 0
	if t.Failed() {
		verdict = "FAIL"
	}
	if r.cluster != nil {
		acked = count(r.events, func(e *event) bool { return len(e.sends) > 0 })
	}
	return fmt.Sprintf("%s seed=%d events=%d faults=%d seconds=%.0f %s", verdict, seed, acked, r.over.Load(), took.Seconds(), tallies(r.struck))
}

func tallies(counts map[string]int) string { return strings.TrimPrefix(fmt.Sprint(counts), "map") }

// summary says what the run came to, and so how much the checks had to look at.
func (h *history) summary() string {
	results, tasks, erasures := map[string]int{}, map[string]int{}, map[string]int{}
	for _, c := range h.calls {
		result := cmp.Or(string(c.fault), "ok")
		if c.abandoned && c.fault == "" {
			result = "abandoned"
		}
		results[result]++
		tasks[string(c.task)]++
	}
	forgotten, superseded, reapplied := 0, 0, int64(0)
	h.each(func(e *event, stored []view.Event, _ []view.Fact) {
		if len(stored) == 0 {
			forgotten++
		}
		if o := h.erasure(e); e.chosen && !o.unsure {
			erasures[o.verb]++
		}
	})
	for _, held := range h.banks {
		superseded += len(held.observations) - len(held.current())
	}
	for _, r := range h.end.status.Recoveries {
		reapplied += r.Reapplied
	}
	return fmt.Sprintf("%d events acked, %d forgotten, %+v, %d observations in history; erased %s; %d keys, %d webhooks, %d changes applied again; "+
		"%d calls %s, %d of them far from any worker's trouble: %s",
		len(h.events), forgotten, h.end.status.Counts, superseded, tallies(erasures), len(h.keys), len(h.deliveries), reapplied,
		len(h.calls), tallies(tasks), len(h.calls)-count(h.calls, h.mayBeLost), tallies(results))
}

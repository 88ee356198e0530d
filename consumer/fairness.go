package consumer

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

// fairnessInterval is how often a worker whose slots are full looks for other tenants' work.
const fairnessInterval = 50 * time.Millisecond

// shareSlots keeps one tenant from holding up the others. JetStream delivers requests in
// order, so a tenant with 2,000 busy banks puts 2,000 rounds before anyone else's. While the
// slots are full, this asks Postgres for the other tenants' queued operations, in turn, and
// gives them the next free slots, up to half of all.
//
// Such a round runs ahead of its request, which stays in the queue. When that arrives it
// finds the work done, or else takes over the waiting, so retries work as ever.
func (w *Worker) shareSlots(ctx, work context.Context, s *slots) {
	var rounds sync.WaitGroup
	defer rounds.Wait()
	from := ""
	for rest := fairnessInterval; sleep(ctx, rest, nil); {
		skip, room := s.crowding()
		kinds := slices.DeleteFunc(slices.Collect(maps.Keys(w.kinds)), func(name policy.Kind) bool {
			return w.kinds[name].slots != s || !w.gate.open(w.kinds[name].providers...)
		})
		if room == 0 || len(kinds) == 0 {
			continue
		}
		began := time.Now()
		look, cancel := context.WithTimeout(ctx, lookTimeout)
		requests, err := w.writer.NextInTurn(look, kinds, from, skip, room)
		cancel()
		if rest = max(fairnessInterval, 10*time.Since(began)); err != nil && ctx.Err() == nil {
			w.log.Warn().Err(err).Msg("can't look for other tenants' work; it waits for its turn in the queue")
			rest = w.policy.GuardDelay()
		}
		if from = ""; len(requests) == room {
			from = memory.TenantOf(requests[room-1].Bank) + "\x01" // the least name after it
		}
		for _, request := range requests {
			started, ended := s.enterAhead(memory.TenantOf(request.Bank))
			rounds.Go(func() {
				defer ended()
				w.runAhead(ctx, work, request, started)
			})
		}
	}
}

// runAhead runs one round of an operation whose request has not arrived.
func (w *Worker) runAhead(ctx, work context.Context, request persistence.Request, started func()) {
	k := w.kinds[request.Kind]
	err := k.slots.running.Acquire(ctx, 1)
	if started(); err != nil {
		k.slots.add(-1)
		return
	}
	beat := w.startHeartbeat(work, nil)
	result := w.run(ctx, beat, k, request, "", k.tasks())
	beat.stop()
	if result.Reply.Verb == policy.Yield { // the request may have arrived meanwhile, and been put off
		result.Requests = append(result.Requests, request)
	}
	w.request(ctx, result.Requests)
}

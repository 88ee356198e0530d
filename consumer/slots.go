package consumer

import (
	"context"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"
)

// slots bounds the rounds that run at once. Several kinds may share them, each
// with a pull open for all that are free, so more messages than slots can be in
// hand for a while. Those wait their turn, in order.
type slots struct {
	size    int
	running *semaphore.Weighted
	// saving bounds the rounds that have left their slots and are still to commit.
	saving *semaphore.Weighted

	mu    sync.Mutex
	taken int
	freed chan struct{} // closed when taken falls
	// tenants counts the rounds in hand for each. Of those that run ahead of their
	// requests, ahead is the number, and waiting has the tenants whose own has no slot yet.
	tenants map[string]int
	ahead   int
	waiting map[string]bool
}

// maxSpare is the most slots that one round borrows.
const maxSpare = 7

func newSlots(size int) *slots {
	return &slots{
		size: size, running: semaphore.NewWeighted(int64(size)), saving: semaphore.NewWeighted(2 * int64(size)),
		freed: make(chan struct{}), tenants: map[string]int{}, waiting: map[string]bool{},
	}
}

// free waits until some slots are free, and returns how many, or 0 if ctx ends.
func (s *slots) free(ctx context.Context) int {
	for ctx.Err() == nil {
		s.mu.Lock()
		n, freed := s.size-s.taken, s.freed
		s.mu.Unlock()
		if n > 0 {
			return n
		}
		select {
		case <-freed:
		case <-ctx.Done():
		}
	}
	return 0
}

func (s *slots) add(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.taken += n; n < 0 {
		close(s.freed)
		s.freed = make(chan struct{})
	}
}

func (s *slots) busy() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return min(s.taken, s.size)
}

// spare is how many slots a round may borrow: half of those free, so that one
// bank's backfill always leaves room for another bank.
func (s *slots) spare() int { return min((s.size-s.busy())/2, maxSpare) }

// borrow takes up to n spare slots without waiting, to be given to release.
func (s *slots) borrow(n int) int {
	if n = min(n, s.spare()); n <= 0 || !s.running.TryAcquire(int64(n)) {
		return 0
	}
	s.add(n)
	return n
}

func (s *slots) release(n int) {
	if n > 0 {
		s.running.Release(int64(n))
		s.add(-n)
	}
}

func (s *slots) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// enter counts a round for its tenant, until leave.
func (s *slots) enter(tenant string) (leave func()) {
	s.locked(func() { s.tenants[tenant]++ })
	return func() {
		s.locked(func() {
			if s.tenants[tenant]--; s.tenants[tenant] == 0 {
				delete(s.tenants, tenant)
			}
		})
	}
}

// enterAhead takes a round in hand that runs ahead of its request.
func (s *slots) enterAhead(tenant string) (started, ended func()) {
	leave := s.enter(tenant)
	s.locked(func() { s.taken, s.ahead, s.waiting[tenant] = s.taken+1, s.ahead+1, true })
	return func() { s.locked(func() { delete(s.waiting, tenant) }) }, func() { s.locked(func() { s.ahead-- }); leave() }
}

// crowding returns how many more rounds may run ahead of their requests, which is none
// while a slot is free. The tenants to skip are the one with the most rounds, and those
// that have one waiting.
func (s *slots) crowding() (skip []string, room int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.taken < s.size || len(s.tenants) == 0 {
		return nil, 0
	}
	busiest := slices.MaxFunc(slices.Collect(maps.Keys(s.tenants)), func(a, b string) int { return s.tenants[a] - s.tenants[b] })
	return append(slices.Collect(maps.Keys(s.waiting)), busiest), max(s.size/2, 1) - s.ahead
}

package consumer

import (
	"sync"
	"time"

	"github.com/retaind/retaind/policy"
)

// fullLeases is how many leases JetStream may be out of storage before events are acked with no copy.
const fullLeases = 10

// A shortage is a time in which JetStream keeps refusing copies for lack of storage. If waiting
// events have filled it, only their acks make room, so waiting for the copies would never end.
type shortage struct {
	mu sync.Mutex
	// It is hopeless from the first of these times, and over at the second unless another copy is refused.
	hopelessAt, overAt time.Time
}

// note records a refusal. Copies that get through in between don't end a shortage, since each
// ack makes room for a few.
func (s *shortage) note(p policy.Policy) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if now.After(s.overAt) {
		s.hopelessAt = now.Add(fullLeases * p.Lease)
	}
	s.overAt = now.Add(p.Lease + p.GuardDelay())
}

func (s *shortage) hopeless() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	return now.After(s.hopelessAt) && now.Before(s.overAt)
}

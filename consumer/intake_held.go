package consumer

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// held are the retain messages that have been pulled and not answered, with the time of each pull.
type held struct {
	mu    sync.Mutex
	since map[*nats.Msg]time.Time
}

func (h *held) add(message *nats.Msg) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.since[message] = time.Now()
}

// remove comes before a message's answer, since a heartbeat after a nak would replace its delay.
func (h *held) remove(message *nats.Msg) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.since, message)
}

func (h *held) each(do func(message *nats.Msg, age time.Duration)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for message, since := range h.since {
		do(message, time.Since(since))
	}
}

// keepHeld keeps NATS from delivering again the messages that wait their turn. It lets
// them go while this worker can't reach Postgres, as another worker may.
func (in *intake) keepHeld(ctx context.Context) {
	for beat := in.broker.heartbeat(); sleep(ctx, beat, nil); {
		var oldest time.Duration
		in.held.each(func(_ *nats.Msg, age time.Duration) { oldest = max(oldest, age) })
		if in.metrics.heldFor.Set(oldest.Seconds()); oldest < beat || !in.broker.js.Conn().IsConnected() || !in.answers(ctx) {
			continue
		}
		in.held.each(func(message *nats.Msg, age time.Duration) {
			if age >= beat {
				_ = message.InProgress() // At worst it is delivered again, which changes nothing.
			}
		})
	}
}

func (in *intake) ack(message *nats.Msg) {
	in.held.remove(message)
	in.answered(message.Ack())
}

func (in *intake) handBack(message *nats.Msg) {
	in.held.remove(message)
	in.answered(message.NakWithDelay(in.policy.GuardDelay()))
}

package consumer

import (
	"context"
	"slices"
	"sync"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"
)

const (
	// laneBytes bounds the messages in all lanes. Each counts for its size and messageOverhead.
	laneBytes, messageOverhead = 32 << 20, 1 << 10
	// maxReplaces and maxLaneAppends are how many connections the lanes use. They are apart
	// so that long replaces never hold up a bank that was only locked for a moment.
	maxReplaces, maxLaneAppends = 3, 2
)

// lanes store the messages that intake must not wait for: a replace, which may take any time,
// and those of a locked bank. While a bank has a lane, all its messages go through it, in order.
type lanes struct {
	*intake
	room, replacing, appending *semaphore.Weighted
	running                    sync.WaitGroup

	mu     sync.Mutex
	byBank map[string][]queued
}

// A queued message is kept as it arrived, which may be far smaller than it is once parsed.
type queued struct {
	*nats.Msg
	replaces bool
}

func (q queued) weight() int64 {
	size := len(q.Data) + messageOverhead
	for name, values := range q.Header {
		for _, value := range values {
			size += len(name) + len(value)
		}
	}
	return int64(min(size, laneBytes))
}

func newLanes(in *intake) *lanes {
	return &lanes{
		intake: in, byBank: map[string][]queued{},
		room: semaphore.NewWeighted(laneBytes), replacing: semaphore.NewWeighted(maxReplaces), appending: semaphore.NewWeighted(maxLaneAppends),
	}
}

// sort splits a batch by bank, into what can be stored at once and what belongs in lanes.
func (l *lanes) sort(batch []arrival) (direct, aside []arrival) {
	l.mu.Lock()
	defer l.mu.Unlock()
	banks := map[string]bool{}
	for _, a := range batch {
		if l.byBank[a.Bank] != nil || a.Replaces() {
			banks[a.Bank] = true
		}
	}
	aside, direct = partition(batch, banks)
	return direct, aside
}

// add puts messages at the end of their banks' lanes. It waits while the lanes are full, which stops the pulling.
func (l *lanes) add(ctx, work context.Context, batch []arrival) {
	for _, a := range batch {
		q := queued{a.message, a.Replaces()}
		if l.room.Acquire(work, q.weight()) != nil {
			l.handBack(a.message)
			continue
		}
		l.mu.Lock()
		if bank := a.Bank; l.byBank[bank] == nil {
			l.running.Go(func() { l.run(ctx, work, bank) })
		}
		l.byBank[a.Bank] = append(l.byBank[a.Bank], q)
		l.mu.Unlock()
	}
}

// run stores a bank's lane until it is empty.
func (l *lanes) run(ctx, work context.Context, bank string) {
	retry, stopped := newRetry(), false
	for lane := l.advance(bank, 0); len(lane) > 0; {
		done := len(lane)
		if stopped = stopped || work.Err() != nil; stopped {
			for _, q := range lane {
				l.handBack(q.Msg)
			}
		} else if done = l.storeFront(ctx, work, lane); done > 0 {
			retry = newRetry()
		} else if stopped = ctx.Err() != nil; !stopped {
			// The pause is for a lock on something other than the bank. An error shows at the next try.
			retry.wait(ctx)
			_ = l.writer.AwaitBank(ctx, bank)
		}
		lane = l.advance(bank, done)
	}
}

// storeFront stores a transaction's worth off the front of a lane, and returns how many
// messages it has answered. That is none if the bank is locked.
func (l *lanes) storeFront(ctx, work context.Context, lane []queued) int {
	turn, messages := l.replacing, []*nats.Msg{lane[0].Msg}
	if !lane[0].replaces {
		turn = l.appending
		for _, q := range lane[1:min(len(lane), intakeMessages)] {
			if q.replaces {
				break
			}
			messages = append(messages, q.Msg)
		}
	}
	if turn.Acquire(work, 1) != nil {
		return 0
	}
	defer turn.Release(1)
	batch := l.parse(&messages)
	return len(batch) - len(l.keep(ctx, work, batch, briefLockWait))
}

// advance removes n messages from the front of a lane, and returns the rest. An empty lane is closed.
func (l *lanes) advance(bank string, n int) []queued {
	l.mu.Lock()
	defer l.mu.Unlock()
	lane := l.byBank[bank]
	for _, q := range lane[:n] {
		l.room.Release(q.weight())
	}
	clear(lane[:n])
	if l.byBank[bank] = lane[n:]; len(lane) == n {
		delete(l.byBank, bank)
	}
	return slices.Clip(lane[n:])
}

// partition splits a batch into the messages of the given banks and the rest, each in order.
func partition(batch []arrival, banks map[string]bool) (theirs, rest []arrival) {
	if len(banks) == 0 {
		return nil, batch
	}
	for _, a := range batch {
		if banks[a.Bank] {
			theirs = append(theirs, a)
		} else {
			rest = append(rest, a)
		}
	}
	return theirs, rest
}

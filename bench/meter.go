package main

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/builtin"
)

// A meter is the builtin model, with counts of what it was asked.
type meter struct {
	builtin.Model
	// latency delays each answer. Only a meter with some keeps its calls.
	latency time.Duration

	asked, extracted, facts, consolidated atomic.Int64

	mu    sync.Mutex
	calls []call
}

type call struct {
	task         memory.Purpose
	began, ended time.Time
	// text is that of the first chunk or fact.
	text string
}

func (m *meter) Ask(ctx context.Context, p memory.Prompt) (memory.Answer, error) {
	c := call{task: p.Task, began: time.Now()}
	if m.latency > 0 {
		if err := sleep(ctx, m.latency); err != nil {
			return memory.Answer{}, err
		}
	}
	answer, err := m.Model.Ask(ctx, p)
	switch {
	case err != nil:
		return answer, err
	case p.Task == memory.Extract:
		c.text = p.Chunks[0].Text
		m.facts.Add(int64(len(answer.Facts)))
		m.extracted.Add(int64(len(p.Chunks)))
	case p.Task == memory.Consolidate:
		c.text = p.Facts[0].Text
		m.consolidated.Add(int64(len(p.Facts)))
	}
	m.asked.Add(1)
	if m.latency > 0 {
		m.mu.Lock()
		defer m.mu.Unlock()
		c.ended = time.Now()
		m.calls = append(m.calls, c)
	}
	return answer, nil
}

// sawAll reports whether the model has been asked about that many events and all their facts.
func (m *meter) sawAll(events int) bool {
	return m.extracted.Load() >= int64(events) && m.consolidated.Load() >= m.facts.Load()
}

// finished returns the calls that have ended.
func (m *meter) finished() []call {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.calls)
}

// meanInFlight is how many calls were in flight between two times, on average.
func (m *meter) meanInFlight(from, to time.Time) float64 {
	var busy time.Duration
	for _, c := range m.finished() {
		busy += max(min(c.ended.Sub(from), to.Sub(from))-max(c.began.Sub(from), 0), 0)
	}
	return busy.Seconds() / to.Sub(from).Seconds()
}

// peakInFlight is the most calls of a task that were in flight at once.
func (m *meter) peakInFlight(task memory.Purpose) (peak int) {
	calls := slices.DeleteFunc(m.finished(), func(c call) bool { return c.task != task })
	for _, c := range calls {
		n := 0
		for _, other := range calls {
			if !other.began.After(c.began) && other.ended.After(c.began) {
				n++
			}
		}
		peak = max(peak, n)
	}
	return peak
}

func (m *meter) tally(context.Context) (tally, error) {
	return tally{calls: m.asked.Load(), extracted: m.extracted.Load(), consolidated: m.consolidated.Load()}, nil
}

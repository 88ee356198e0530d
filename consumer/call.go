package consumer

import (
	"context"
	"sync"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

// batch returns the first of the tasks that may share a call, at most limit.
func (w *Worker) batch(kind policy.Kind, tasks []*persistence.Task, limit int) []*persistence.Task {
	states := make([]policy.RetryState, min(len(tasks), limit))
	for i := range states {
		states[i] = tasks[i].Task
	}
	return tasks[:w.policy.NextBatch(kind, states, limit)]
}

// size is [memory.Model.Size], where a call must fit a day's budget too.
func (w *Worker) size(t *turn, prompt memory.Prompt) (most memory.Usage, fits bool) {
	most, fits = w.sizeFor(t.provider, prompt)
	return most, fits && !t.Fleet.Limits.Oversize(most.Total(), t.provider.probeSize.Total())
}

func (w *Worker) sizeFor(p *provider, prompt memory.Prompt) (most memory.Usage, fits bool) {
	// If this panics, the call is made all the same, and its result decides.
	most, fits = p.probeSize, true
	_ = w.guard(func() error {
		most, fits = p.model.Size(prompt)
		return nil
	})
	return most, fits
}

// ask makes those of a round's calls that are admitted. plan returns the calls,
// given a limit on the tasks in each, or none if the round needs no model after all.
func (w *Worker) ask(t *turn, plan func(limit int) ([]*persistence.Call, error)) error {
	for limit := w.config.Batch; ; {
		calls, err := plan(limit)
		if err != nil || len(calls) == 0 {
			return err
		}
		admitted, answer, err := w.admit(t, calls)
		if err != nil {
			// Whatever may have been recorded is refunded.
			for _, call := range calls {
				call.Failure.Class = policy.Interrupted
			}
			t.Calls = append(t.Calls, calls...)
			return err
		}
		if admitted > 0 {
			defer t.slots.release(admitted - 1)
			var others sync.WaitGroup
			for _, call := range calls[1:admitted] {
				others.Go(func() { w.call(t.ctx, t.provider, call) })
			}
			w.call(t.ctx, t.provider, calls[0])
			others.Wait()
			t.Calls, t.called = append(t.Calls, calls[:admitted]...), true
			return nil
		}
		// What is left of a budget may still pay for a smaller call.
		if limit = len(calls[0].Tasks) / 2; limit == 0 || !answer.Spent() {
			return nil
		}
	}
}

// admit asks for the calls to be admitted, and waits while other calls in flight are
// in the way. Each admitted call after the first holds a borrowed slot.
func (w *Worker) admit(t *turn, calls []*persistence.Call) (int, policy.Admission, error) {
	retry := &retry{4 * time.Millisecond, 200 * time.Millisecond}
	// While the fleet is full, only the head of the line asks, and newcomers can't overtake it.
	// A round that has made a call is no newcomer: it holds a place, which the head may be waiting for.
	inLine, head := w.waiting.Load() > 0 && !t.called, false
	for {
		if inLine && !head {
			w.waiting.Add(1)
			defer w.waiting.Add(-1)
			if w.line.Acquire(t.accepting, 1) != nil {
				return 0, policy.Held, nil
			}
			head = true
			defer w.line.Release(1)
		}
		borrowed := t.slots.borrow(len(calls) - 1)
		admitted, answer, err := t.writer.Admit(t.ctx, t.Round, calls[:1+borrowed], len(calls[0].Tasks) == 1)
		t.slots.release(borrowed - max(admitted-1, 0))
		if err != nil || answer != policy.FleetBusy && answer != policy.BankBusy {
			return admitted, answer, err
		}
		// A bank that waits for its own calls must not hold up the line: it yields.
		if answer == policy.BankBusy && head || !retry.wait(t.accepting) {
			return 0, policy.Held, nil
		}
		inLine = answer == policy.FleetBusy
	}
}

func (w *Worker) callModel(ctx context.Context, p *provider, prompt memory.Prompt) (answer memory.Answer, _ policy.Failure) {
	ctx, span := w.traceModel(ctx, p, string(prompt.Purpose()))
	defer span.End()
	began := time.Now()
	bounded, cancel := context.WithTimeout(ctx, w.config.ModelTimeout)
	defer cancel()
	err := w.guard(func() (err error) {
		answer, err = p.model.Ask(bounded, prompt)
		return err
	})
	used, failure := answer.Usage.Clamp(), classify(ctx, err)
	if err == nil && prompt.Task != memory.Probe {
		if answer, err = prompt.Check(answer); err != nil {
			failure = policy.Failure{Class: policy.BadOutput, Detail: memory.Clean(err.Error())}
		}
	}
	if err != nil {
		answer = memory.Answer{}
	}
	answer.Usage = used
	w.metrics.call(string(prompt.Purpose()), failure.Class, used, time.Since(began))
	traceCall(span, used, failure)
	return answer, failure
}

// classify is [policy.ClassifyCall], with a detail that Postgres can store.
func classify(ctx context.Context, err error) policy.Failure {
	f := policy.ClassifyCall(ctx, err)
	f.Detail = memory.Clean(f.Detail)
	return f
}

package consumer

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

// A turn is a round, as the worker runs it.
type turn struct {
	*persistence.Round
	slots *slots
	// provider is the one to call, or nil, and writer is that provider's.
	provider *provider
	writer   *persistence.Writer
	// called is set once a call has been admitted and made.
	called bool
	// ctx ends when the round is fenced off or the drain times out. accepting ends
	// as soon as the worker is told to stop, after which no call should start.
	ctx, accepting context.Context
}

// serve runs the operations of one kind until ctx ends and its rounds are over.
func (w *Worker) serve(ctx, work context.Context, name policy.Kind, k *kind) {
	var rounds sync.WaitGroup
	defer rounds.Wait()
	ensure := func(ctx context.Context) (jetstream.Consumer, error) { return w.broker.workConsumer(ctx, name) }
	w.pull(ctx, string(name), ensure, func(consumer jetstream.Consumer) (got int, err error) {
		free := k.slots.free(ctx)
		if !w.gate.wait(ctx, k.providers...) {
			return 0, nil
		}
		err = fetch(ctx, consumer, free, func(messages <-chan jetstream.Msg) {
			for message := range messages {
				got++
				k.slots.add(1)
				rounds.Go(func() { w.handle(ctx, work, name, k, message) })
			}
		})
		return got, err
	})
}

// handle takes one request from delivery to answer.
func (w *Worker) handle(ctx, work context.Context, name policy.Kind, k *kind, message jetstream.Msg) {
	meta, err := message.Metadata()
	bank, bankErr := memory.DecodeBank(strings.TrimPrefix(message.Subject(), w.broker.names.Work()+string(name)+"."))
	if err := errors.Join(err, bankErr); err != nil {
		k.slots.add(-1)
		w.log.Warn().Err(err).Str("kind", string(name)).Msg("dropping a request that names no bank")
		w.answered(message.Term())
		return
	}
	request := persistence.Request{Kind: name, Bank: bank}
	defer k.slots.enter(memory.TenantOf(bank))()

	beat := w.startHeartbeat(work, message)
	result := persistence.Committed{Reply: policy.Reply{Verb: policy.Park}} // handed back, if the worker stops first
	if k.slots.running.Acquire(ctx, 1) == nil {
		tasks := k.tasks()
		if policy.YieldsToFresh(meta.NumDelivered, meta.NumPending) {
			tasks = 0 // an empty round yields
		}
		result = w.run(ctx, beat, k, request, identity(meta.Sequence.Stream, meta.Timestamp), tasks)
	} else {
		k.slots.add(-1)
	}
	// A heartbeat after a nak would replace its delay with the ack wait.
	beat.stop()
	w.metrics.requests.WithLabelValues(string(name), string(result.Reply.Verb)).Inc()
	w.reply(ctx, message, request, result)
}

// reply is the one place where a result becomes an answer to NATS.
func (w *Worker) reply(ctx context.Context, message jetstream.Msg, request persistence.Request, result persistence.Committed) {
	if result.Reply.Verb == policy.Yield {
		// A fresh message goes to the back of the queue, where a nak would jump it.
		result.Requests = append(result.Requests, request)
	}
	if !w.request(ctx, result.Requests) && result.Reply.Verb == policy.Yield {
		result.Reply = w.retryLater().Reply
	}
	switch result.Reply.Verb {
	case policy.Done, policy.Collapse, policy.Wait, policy.Yield:
		w.answered(message.Ack())
	case policy.Park:
		w.answered(message.NakWithDelay(result.Reply.Delay))
	case policy.Fail:
		w.answered(message.Term())
	case policy.Ignore, policy.Run:
	}
}

// retryLater is the result when Postgres could not decide: the message comes back.
func (w *Worker) retryLater() persistence.Committed {
	return persistence.Committed{Reply: policy.Reply{Verb: policy.Park, Delay: w.policy.GuardDelay()}}
}

// run claims the operation and, if it is this message's to run, runs one round of up to
// the given number of tasks. It is given a slot, and releases it.
func (w *Worker) run(ctx context.Context, beat *heartbeat, k *kind, request persistence.Request, message string, tasks int) persistence.Committed {
	release := sync.OnceFunc(func() { k.slots.release(1) })
	defer release()
	began := time.Now()
	writer := w.writer
	provider, _ := w.gate.choose(k.providers...) // if it is not ready after all, admission says so
	if provider != nil {
		writer = provider.account.Load().Writer
	}
	reply, round, err := writer.Claim(ctx, request, message, tasks)
	if err != nil {
		w.log.Error().Err(err).Str("kind", string(request.Kind)).Str("bank", request.Bank).Msg("can't claim an operation in Postgres; it will be retried")
		w.recheck()
		return w.retryLater()
	}
	if round == nil {
		return persistence.Committed{Reply: reply}
	}

	calls, span := w.traceRound(beat.hold(round), round)
	defer span.End()
	var roundErr error
	if len(round.Tasks) > 0 {
		roundErr = k.round(&turn{Round: round, slots: k.slots, provider: provider, writer: writer, ctx: calls, accepting: ctx})
	}
	// The next round may start while this one is saved, unless a call failed:
	// the breaker must hear of that first.
	failed := slices.ContainsFunc(round.Calls, func(c *persistence.Call) bool { return c.Failure.Class != policy.OK })
	if roundErr == nil && !failed && k.slots.saving.TryAcquire(1) {
		defer k.slots.saving.Release(1)
		release()
	}
	result, err := w.commit(calls, writer, round, roundErr == nil)
	w.report(round, result, span, time.Since(began), errors.Join(roundErr, err))
	switch {
	case errors.Is(err, persistence.ErrFenced):
		return persistence.Committed{Reply: policy.Reply{Verb: policy.Ignore}}
	case err != nil:
		return w.retryLater()
	case roundErr != nil && result.Reply.Verb == policy.Yield:
		result.Reply = w.retryLater().Reply
	}
	if provider != nil {
		w.gate.set(provider, result.Fleet)
	}
	w.committed.send()
	if result.Fatal != nil {
		w.abort(result.Fatal)
	}
	return result
}

// commit saves a round. With persist, it keeps trying, so that an outage of
// Postgres repeats the save and never a call that has been paid for.
func (w *Worker) commit(ctx context.Context, writer *persistence.Writer, round *persistence.Round, persist bool) (persistence.Committed, error) {
	refused := false
	for retry := newRetry(); ; {
		result, err := writer.Commit(ctx, round)
		switch {
		case err == nil, errors.Is(err, persistence.ErrFenced), !persist, len(round.Calls) == 0:
			return result, err
		case persistence.IsDataError(err):
			if refused {
				return result, err
			}
			refused = true
			for _, call := range round.Calls {
				call.Failure = policy.Failure{Class: policy.Integrity, Detail: persistence.Describe(err)}
			}
		case ctx.Err() != nil:
			return result, err
		default:
			w.log.Warn().Err(err).Str("kind", string(round.Kind)).Str("bank", round.Bank).Msg("can't save a round in Postgres; holding it, and retrying")
			retry.wait(ctx)
		}
	}
}

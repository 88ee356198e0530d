package consumer

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
)

const (
	intakeMessages = 2500
	intakeBytes    = 2 << 20
	// intakeEvents and intakeExpandedBytes bound a transaction, since one message may hold
	// many events, each with a copy of its envelope's fields. The last message may pass them.
	intakeEvents        = 2500
	intakeExpandedBytes = 4 << 20
	// intakeLinger lets a burst arrive, so that its events share a model call.
	intakeLinger = 5 * time.Millisecond
	// intakeTimeout bounds a transaction of appends. A replace has none, as its document may be of any size.
	intakeTimeout = time.Minute
	// A batch waits intakeLockWait for a bank, which outlasts the saving of a round. Once some
	// bank is known to be locked for longer, the tries to get past it wait briefLockWait.
	intakeLockWait, briefLockWait = 250 * time.Millisecond, 25 * time.Millisecond
)

// An intake stores retain messages, each bank's in order.
type intake struct {
	*Worker
	held held
}

// An arrival is a message that has been parsed.
type arrival struct {
	persistence.Delivery
	message *nats.Msg
}

// takeIn runs intake until ctx ends and what it holds is answered. It pulls and parses
// the next batch while it stores one. A replace that outlasts work is handed back.
func (w *Worker) takeIn(ctx, work context.Context) {
	in := &intake{Worker: w, held: held{since: map[*nats.Msg]time.Time{}}}
	beating, stop := context.WithCancel(work)
	var beats sync.WaitGroup
	defer beats.Wait()
	defer stop()
	beats.Go(func() { in.keepHeld(beating) })

	batches := make(chan []*nats.Msg)
	go func() {
		defer close(batches)
		w.pull(ctx, "intake", w.broker.intakeConsumer, func(consumer jetstream.Consumer) (got int, err error) {
			size := max(intakeBytes, int(w.broker.js.Conn().MaxPayload())+64<<10)
			err = w.broker.fetchBytes(ctx, consumer, intakeMessages, size, func(messages <-chan *nats.Msg) { got = in.gather(messages, batches) })
			return got, err
		})
	}()
	ready := make(chan []arrival)
	go func() {
		defer close(ready)
		for batch := range batches {
			for len(batch) > 0 {
				ready <- in.parse(&batch)
			}
		}
	}()
	lanes := newLanes(in)
	defer lanes.running.Wait()
	for batch := range ready {
		direct, aside := lanes.sort(batch)
		locked := in.keep(ctx, work, direct, intakeLockWait)
		lanes.add(ctx, work, append(locked, aside...))
	}
}

// gather passes messages on in batches, each with all that arrived while the reader was busy.
func (in *intake) gather(messages <-chan *nats.Msg, batches chan<- []*nats.Msg) (total int) {
	var batch []*nats.Msg
	var ready chan<- []*nats.Msg
	var linger <-chan time.Time
	for {
		select {
		case message, open := <-messages:
			if !open {
				if len(batch) > 0 {
					batches <- batch
				}
				return total
			}
			total++
			in.held.add(message)
			if batch = append(batch, message); len(batch) == 1 {
				linger = time.After(intakeLinger)
			}
		case <-linger:
			ready = batches
		case ready <- batch:
			batch, ready = nil, nil
		}
	}
}

// parse takes a transaction's worth of messages off the front of the batch.
func (in *intake) parse(batch *[]*nats.Msg) (parsed []arrival) {
	for events, size := 0, 0; len(*batch) > 0 && events < intakeEvents && size < intakeExpandedBytes; *batch = (*batch)[1:] {
		message := (*batch)[0]
		meta, err := message.Metadata()
		if err != nil {
			in.held.remove(message)
			in.answered(err)
			continue
		}
		d := persistence.Delivery{Identity: identity(meta.Sequence.Stream, meta.Timestamp), Published: meta.Timestamp, Trace: traceparent(message.Header)}
		d.Message = memory.Message{
			Bank: strings.TrimPrefix(message.Subject, in.broker.Prefix), Header: message.Header, Body: message.Data, Identity: d.Identity,
			Map: in.broker.Map,
		}
		d.Parsed = memory.Parse(d.Message)
		events, size = events+len(d.Events)+len(d.Rejections), size+expandedSize(d)
		parsed = append(parsed, arrival{d, message})
	}
	return parsed
}

// expandedSize is about how large a message is once each of its parts has its own copy of what it inherits.
func expandedSize(d persistence.Delivery) int {
	size := len(d.Message.Body)
	for i := range d.Events {
		e := &d.Events[i]
		size += len(e.ID) + len(e.DocumentID) + len(e.Role) + len(e.Name) + len(e.Context) + len(e.Metadata)
		for _, tag := range e.Tags {
			size += len(tag)
		}
	}
	for _, r := range d.Rejections {
		size += len(r.ID) + len(r.DocumentID) + len(r.Detail)
	}
	return size
}

// keep stores one replace, or any number of appends, and acks them. It returns those whose banks are locked
// for longer than wait. Others that it can't store, it hands back, and it then waits for Postgres, which stops the pulling.
func (in *intake) keep(ctx, work context.Context, batch []arrival, wait time.Duration) (locked []arrival) {
	if len(batch) == 0 {
		return nil
	}
	err := in.storeAndAck(work, batch, wait)
	switch {
	case err == nil:
	case errors.Is(err, persistence.ErrLocked):
		return in.keepUnlocked(ctx, work, batch)
	case errors.Is(err, persistence.ErrNotKept) && in.journal.full.hopeless():
		in.log.Error().Err(err).Int("messages", len(batch)).Msg("acking stored events with no copy, to make room in NATS; a failover of Postgres could lose them")
		for _, a := range batch {
			in.ack(a.message)
		}
	case errors.Is(err, persistence.ErrNotKept):
		in.log.Error().Err(err).Int("messages", len(batch)).Msg("can't copy stored events to NATS; they stay in the stream, and will be retried")
		for _, a := range batch {
			in.handBack(a.message)
		}
	case len(batch) > 1 && in.answers(ctx):
		behind := map[string]bool{}
		for i, a := range batch { // so that one can't wedge the rest
			if behind[a.Bank] || len(in.keep(ctx, work, batch[i:i+1], wait)) > 0 {
				behind[a.Bank], locked = true, append(locked, a)
			}
		}
	case persistence.IsDataError(err) && len(batch[0].Events) > 0 && len(batch) == 1:
		if len(in.keep(ctx, work, []arrival{{batch[0].Unstorable(persistence.Describe(err)), batch[0].message}}, wait)) > 0 {
			return batch
		}
	default:
		in.log.Error().Err(err).Int("messages", len(batch)).Msg("can't store events in Postgres; they stay in the stream, and will be retried")
		for _, a := range batch {
			in.handBack(a.message)
		}
		for retry := newRetry(); ctx.Err() == nil && !in.answers(ctx); {
			retry.wait(ctx)
		}
	}
	return locked
}

// keepUnlocked is [intake.keep] for a batch that has met a lock. Postgres can mostly name the
// locked banks. Where it can't, as for one that is being created, halving the batch finds them.
func (in *intake) keepUnlocked(ctx, work context.Context, batch []arrival) (locked []arrival) {
	banks := make([]string, len(batch))
	for i, a := range batch {
		banks[i] = a.Bank
	}
	if banks = slices.Compact(slices.Sorted(slices.Values(banks))); len(banks) == 1 {
		return batch
	}
	look, cancel := context.WithTimeout(work, intakeLockWait)
	named, err := in.writer.LockedBanks(look, banks)
	cancel()
	halved := err != nil || len(named) == 0
	if halved {
		named = banks[:len(banks)/2]
	}
	chosen := map[string]bool{}
	for _, bank := range named {
		chosen[bank] = true
	}
	locked, rest := partition(batch, chosen)
	if halved {
		locked = in.keep(ctx, work, locked, briefLockWait)
	}
	return append(locked, in.keep(ctx, work, rest, briefLockWait)...)
}

// answers reports whether Postgres is there, and may be changed. A silent connection is no answer.
func (w *Worker) answers(ctx context.Context) bool {
	e, err := w.journal.epoch(ctx)
	return err == nil && e.Recovered
}

func (in *intake) storeAndAck(ctx context.Context, batch []arrival, wait time.Duration) error {
	if !batch[0].Replaces() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), intakeTimeout)
		defer cancel()
	}
	deliveries := make([]persistence.Delivery, len(batch))
	for i, a := range batch {
		deliveries[i] = a.Delivery
	}
	end := in.traceIntake(ctx, deliveries)
	stored, err := in.writer.TryIntake(ctx, deliveries, wait)
	end(err)
	in.request(ctx, stored.Requests)
	in.metrics.intake(stored)
	if err != nil {
		return err
	}
	for _, a := range batch {
		in.ack(a.message)
	}
	if stored.Rejected > 0 {
		in.committed.send()
	}
	in.log.Info().Int("messages", len(batch)).Int("events", stored.Events).
		Int("duplicates", stored.Duplicates).Int("rejected", stored.Rejected).Msg("intake")
	return nil
}

package consumer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
)

// ErrPositionExpired means that outcomes after a position may have left the stream.
var ErrPositionExpired = errors.New("the stream no longer holds all the outcomes after this position")

// originKey is the metadata that turns the outcome stream's sequences into positions. It
// holds the microsecond at which the stream was made, and is added to each sequence, so a
// stream that is made again never repeats a position. A stream without it has the origin 0.
const originKey = "retaind.origin"

// A page of outcomes ends once it is this large, or has taken this long to find.
const (
	outcomePageBytes = 4 << 20
	outcomePageTime  = 10 * time.Second
)

// An OutcomeQuery selects outcomes from the stream.
type OutcomeQuery struct {
	// Bank, or else Tenant, narrows it. With neither, it covers the fleet.
	Bank, Tenant string
	// ForKey is for a reader that holds a key. Its outcomes lack the provider's errors, and a
	// tenant's begin when that tenant was first given a key or a setting.
	ForKey bool
	// After is a position that an earlier read gave. 0 is the oldest that is kept, and nil is now.
	After *uint64
	// Limit is the most outcomes to return.
	Limit int
}

// Outcomes returns the outcomes that the stream holds after a position, and the position to
// go on from. It does not wait for any, and leaves no state in NATS. The error is
// [ErrPositionExpired] if some may have been missed.
func (w *Worker) Outcomes(ctx context.Context, q OutcomeQuery) (outcomes []memory.Outcome, next uint64, err error) {
	held, err := w.broker.heldOutcomes(ctx)
	if err != nil || q.After == nil {
		return nil, held.last, err
	}
	after := *q.After
	if after == 0 {
		after = held.gone
	}
	if after < held.gone || after > held.last {
		return nil, 0, ErrPositionExpired
	}
	if after == held.last {
		return nil, after, nil
	}
	if outcomes, next, err = w.broker.readOutcomes(ctx, held, after, q); err != nil || *q.After == 0 {
		return outcomes, next, err
	}
	// NATS passes over what expires during the read, and says nothing of it.
	if held, err = w.broker.heldOutcomes(ctx); err == nil && after < held.gone {
		return nil, 0, ErrPositionExpired
	}
	return outcomes, next, err
}

// heldOutcomes is the stream at one moment. It holds the positions after gone, up to last.
type heldOutcomes struct {
	stream             jetstream.Stream
	origin, gone, last uint64
}

func (b *broker) heldOutcomes(ctx context.Context) (heldOutcomes, error) {
	ctx, cancel := b.briefly(ctx)
	defer cancel()
	stream, err := b.js.Stream(ctx, b.names.OutcomeStream())
	if err != nil {
		return heldOutcomes{}, fmt.Errorf("stream %s: %w", b.names.OutcomeStream(), err)
	}
	info := stream.CachedInfo()
	origin, _ := strconv.ParseUint(info.Config.Metadata[originKey], 10, 64)
	return heldOutcomes{stream, origin, origin + max(info.State.FirstSeq, 1) - 1, origin + info.State.LastSeq}, nil
}

func (b *broker) readOutcomes(ctx context.Context, held heldOutcomes, after uint64, q OutcomeQuery) (outcomes []memory.Outcome, next uint64, err error) {
	filters := b.outcomeFilters(q)
	heads := make([]*jetstream.RawStreamMsg, len(filters)) // the next message of each filter
	seq, last := after-held.origin, held.last-held.origin
	for size, began := 0, time.Now(); len(outcomes) < q.Limit && size < outcomePageBytes && time.Since(began) < outcomePageTime; {
		first := &jetstream.RawStreamMsg{Sequence: last + 1}
		for i, filter := range filters {
			if heads[i] == nil || heads[i].Sequence <= seq {
				if heads[i], err = b.nextOutcome(ctx, held, seq, filter); err != nil {
					return nil, 0, err
				}
			}
			if heads[i].Sequence < first.Sequence {
				first = heads[i]
			}
		}
		if first.Sequence > last {
			return outcomes, held.last, nil
		}
		seq = first.Sequence
		if outcome, ok := q.pick(first.Data); ok {
			outcomes, size = append(outcomes, outcome), size+len(first.Data)
		}
	}
	return outcomes, held.origin + seq, nil
}

// outcomeFilters returns subjects that together select one copy of each outcome of a query.
// Only a key's tenant is sure to have copies of its own. Another's are sifted from the fleet's.
func (b *broker) outcomeFilters(q OutcomeQuery) []string {
	everyType := b.names.Outcome() + "*.*."
	switch {
	case q.Bank != "":
		return []string{everyType + memory.EncodeBank(q.Bank)}
	case q.Tenant != "" && q.ForKey:
		// A bank whose name ends at the tenant's dot has no copy.
		return []string{everyType + memory.EncodeBank(q.Tenant) + ".>", everyType + memory.EncodeBank(q.Tenant+".")}
	default:
		return []string{everyType + "*"}
	}
}

// nextOutcome returns a filter's first message after seq, or an empty one past all that is held.
func (b *broker) nextOutcome(ctx context.Context, held heldOutcomes, seq uint64, filter string) (*jetstream.RawStreamMsg, error) {
	ctx, cancel := b.briefly(ctx)
	defer cancel()
	message, err := held.stream.GetMsg(ctx, seq+1, jetstream.WithGetMsgSubject(filter))
	switch denied := b.js.Conn().LastError(); {
	case errors.Is(err, jetstream.ErrMsgNotFound):
		return &jetstream.RawStreamMsg{Sequence: held.last - held.origin + 1}, nil
	case err != nil && isRefusedPublish(denied):
		return nil, fmt.Errorf("read an outcome: %w", errors.Join(err, denied))
	case err != nil:
		return nil, fmt.Errorf("read an outcome: %w", err)
	}
	return message, nil
}

// pick reads a message, and reports whether it is an outcome that the query asks for.
func (q OutcomeQuery) pick(body []byte) (outcome memory.Outcome, ok bool) {
	if json.Unmarshal(body, &outcome) != nil || outcome.ID == "" ||
		q.Bank != "" && outcome.Bank != q.Bank || q.Tenant != "" && memory.TenantOf(outcome.Bank) != q.Tenant {
		return outcome, false
	}
	if q.ForKey {
		return outcome, json.Unmarshal(withoutProviderError(persistence.Unsent{Type: outcome.Type, Body: body}), &outcome) == nil
	}
	return outcome, true
}

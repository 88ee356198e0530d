package consumer

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// The limit of the outcome stream where none is set, and the least that it is lowered to.
const (
	defaultOutcomeBytes = 256 << 20
	leastOutcomeBytes   = 256 << 10
)

// outcomeStream makes sure of the stream of outcomes. It always has a byte limit, so that
// it can't take the storage that publishers need, and at that limit it refuses new outcomes,
// which then stay in the outbox.
func (b *broker) outcomeStream(ctx context.Context) error {
	if limit := cmp.Or(b.OutcomeMaxBytes, b.MaxBytes); limit > 0 || b.Existing {
		return b.limitOutcomes(ctx, limit)
	}
	var held int64
	if stream, err := b.js.Stream(ctx, b.names.OutcomeStream()); err == nil {
		info := stream.CachedInfo()
		if info.Config.MaxBytes > 0 {
			return b.limitOutcomes(ctx, info.Config.MaxBytes)
		}
		held = int64(info.State.Bytes)
	} else if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return streamError("stream "+b.names.OutcomeStream(), err)
	}

	// A stream that had no limit gets room to grow, and keeps what it holds. Only trying
	// shows how much a small server can reserve, and outcomes then take a quarter of that.
	wanted, least := max(defaultOutcomeBytes, 2*held), max(leastOutcomeBytes, held)
	for limit := wanted; ; limit = max(limit/2, least) {
		switch err := b.limitOutcomes(ctx, limit); {
		case err == nil && limit < wanted:
			return b.limitOutcomes(ctx, max(limit/4, least))
		case !lacksStorage(err) || limit == least:
			return err
		}
	}
}

func (b *broker) limitOutcomes(ctx context.Context, limit int64) error {
	want := jetstream.StreamConfig{
		Name: b.names.OutcomeStream(), Subjects: []string{b.names.Outcome() + ">"},
		MaxAge: *cmp.Or(b.keep, &b.fleetKeeps), MaxBytes: limit, Discard: jetstream.DiscardNew,
		Metadata: map[string]string{originKey: strconv.FormatInt(time.Now().UnixMicro(), 10)},
	}
	have, err := b.stream(ctx, want, true)
	if err != nil || b.Existing {
		return err
	}
	want.Metadata = nil               // A stream keeps the origin that it was made with.
	if have.Discard != want.Discard { // first, or a lower limit would drop the oldest
		have.Discard = want.Discard
		if _, err := b.js.UpdateStream(ctx, have); err != nil {
			return streamError("update stream "+have.Name, err)
		}
	}
	if b.keep == nil {
		want.MaxAge = have.MaxAge
	}
	return b.update(ctx, have, want)
}

// lacksStorage reports whether a stream's limit is more than the server or the account allows.
func lacksStorage(err error) bool {
	const noPeers = 10005
	if refused, ok := errors.AsType[refusal](err); ok {
		err = refused.error
	}
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (api.ErrorCode == storageExceeded || api.ErrorCode == streamTooLarge ||
		api.ErrorCode == noPeers && strings.Contains(api.Description, "insufficient storage"))
}

// freeOutcomes makes room in a full stream, if it has durable consumers: it deletes what every
// consumer has acked of its older half. Otherwise a reader that keeps up would get nothing
// more until old outcomes expire. It returns how long the stream keeps outcomes.
func (b *broker) freeOutcomes(ctx context.Context) (keeps time.Duration, err error) {
	ctx, cancel := b.briefly(ctx)
	defer cancel()
	stream, err := b.js.Stream(ctx, b.names.OutcomeStream())
	if err != nil {
		return 0, err
	}
	config, state := stream.CachedInfo().Config, stream.CachedInfo().State
	const largestOutcome = 64 << 10
	if b.Existing || state.Consumers == 0 || config.MaxBytes <= 0 || state.Bytes+largestOutcome < uint64(config.MaxBytes) {
		return config.MaxAge, nil
	}
	read, listed, durable := state.FirstSeq+state.Msgs/2, 0, false
	consumers := stream.ListConsumers(ctx)
	for c := range consumers.Info() {
		listed, durable = listed+1, durable || c.Config.Durable != ""
		if c.NumPending > 0 || c.NumAckPending > 0 { // else a filter may keep its floor low
			read = min(read, c.AckFloor.Stream)
		}
	}
	if consumers.Err() != nil || listed < state.Consumers || !durable || read < state.FirstSeq {
		return config.MaxAge, consumers.Err()
	}
	return config.MaxAge, stream.Purge(ctx, jetstream.WithPurgeSequence(read+1))
}

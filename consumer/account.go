package consumer

import (
	"context"
	"errors"
	"maps"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"
)

// The codes with which an account refuses a stream's byte limit.
const (
	storageExceeded = 10047
	limitRequired   = 10113
	streamTooLarge  = 10122
)

// The codes with which a message is refused for lack of storage.
const (
	accountFull = 10002
	serverFull  = 10023
)

const (
	// accountShares leaves half of an account free once all of retaind's streams are in it.
	accountShares = 8
	// largestShare is also the share of an account that has no limit of its own.
	largestShare = 256 << 20
	// fittedKey is the metadata that holds the byte limit which a stream could not have.
	fittedKey = "retaind.wanted_max_bytes"
)

// withinAccount creates or updates a stream. If the account refuses its byte limit, or
// its having none, the stream gets a share of the account's storage instead, or
// keeps the limit that it had if that is more.
func (b *broker) withinAccount(ctx context.Context, want jetstream.StreamConfig, had int64,
	save func(context.Context, jetstream.StreamConfig) (jetstream.Stream, error),
) (jetstream.Stream, error) {
	if b.chosen[want.Name] {
		return save(ctx, want)
	}
	// Once the account is known to be small, no stream may take the room of those after it.
	share := b.share.Load()
	if share == 0 || want.MaxBytes <= max(share, had) {
		stream, err := save(ctx, want)
		api, refused := errors.AsType[*jetstream.APIError](err)
		if !refused || api.ErrorCode != limitRequired && !lacksStorage(err) {
			return stream, err
		}
		share = b.accountShare(ctx)
		if 0 < want.MaxBytes && want.MaxBytes <= max(share, had) {
			return nil, err
		}
		b.share.Store(share)
	}
	metadata := map[string]string{}
	maps.Copy(metadata, want.Metadata)
	metadata[fittedKey] = strconv.FormatInt(want.MaxBytes, 10)
	want.MaxBytes, want.Metadata = max(share, had), metadata
	stream, err := save(ctx, want)
	if err == nil {
		b.log.Warn().Str("stream", want.Name).Int64("max_bytes", want.MaxBytes).Msg("the stream's size was limited to fit the NATS account")
	}
	return stream, err
}

// wasFitted reports whether the stream has its byte limit in place of the wanted one.
func wasFitted(have jetstream.StreamConfig, wanted int64) bool {
	return have.Metadata[fittedKey] == strconv.FormatInt(wanted, 10)
}

func (b *broker) accountShare(ctx context.Context) int64 {
	ctx, cancel := context.WithTimeout(ctx, b.js.Options().DefaultTimeout/2)
	defer cancel()
	account, err := b.js.AccountInfo(ctx)
	if err != nil {
		b.log.Warn().Err(err).Msg("can't read the NATS account's limits; check that this user may publish to $JS.API.INFO")
		return largestShare
	}
	// An account with a tier for each number of replicas counts a stream's bytes once.
	limits, copies := account.Limits, int64(b.Replicas)
	if tier, ok := account.Tiers["R"+strconv.Itoa(b.Replicas)]; ok {
		limits, copies = tier.Limits, 1
	}
	share := int64(largestShare)
	for _, most := range []int64{limits.MaxStore / copies / accountShares, limits.StoreMaxStreamBytes} {
		if most > 0 {
			share = min(share, most)
		}
	}
	return share
}

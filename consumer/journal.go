package consumer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"
)

const (
	defaultKeepStored     = 15 * time.Minute
	defaultStoredMaxBytes = 1 << 30
	// journalKey is the metadata that tells the stream from an earlier one of its name.
	journalKey = "retaind.journal"
	// partHeader places a message in its entry, which may be larger than a message can be.
	partHeader, partFormat = "Retaind-Entry", "%d %d/%d"
	// refusalLasts is how long a journal that NATS refused is done without, before it is tried again.
	refusalLasts = time.Minute
)

// A journal is the stream that keeps, for a while, a copy of each change that Postgres has
// accepted. It is the worker's [persistence.Journal]. recover.go reads it.
//
// An entry's subject ends in its epoch. So while Postgres stays up, nothing needs to read an entry.
type journal struct {
	w *Worker
	// ready is set while the stream is known to be usable, and refusedAt when it was last found not to be.
	ready     atomic.Bool
	refusedAt atomic.Pointer[time.Time]
	// opening and recovering each admit one goroutine.
	opening, recovering *semaphore.Weighted
	// current is set while the epoch is known to be recovered.
	current atomic.Bool
	full    shortage
}

func newJournal(w *Worker) *journal {
	return &journal{w: w, opening: semaphore.NewWeighted(1), recovering: semaphore.NewWeighted(1)}
}

func (j *journal) wanted() bool { return *cmp.Or(j.w.config.KeepStored, new(defaultKeepStored)) > 0 }

func (j *journal) Keeping() bool { return j.wanted() && j.refusedAt.Load() == nil }

func (j *journal) Keep(ctx context.Context, epoch string, receipt int64, entry []byte) error {
	b := j.w.broker
	if !b.js.Conn().IsConnected() {
		return nats.ErrDisconnected
	}
	if on, err := j.open(ctx); !on {
		return err
	}
	const headroom = 256 // for the headers
	parts := slices.Collect(slices.Chunk(entry, max(int(b.js.Conn().MaxPayload())-headroom, headroom)))
	messages := make([]*nats.Msg, len(parts))
	for i, part := range parts {
		messages[i] = &nats.Msg{Subject: b.names.Stored() + epoch, Data: part, Header: nats.Header{partHeader: {fmt.Sprintf(partFormat, receipt, i+1, len(parts))}}}
	}
	err := b.publish(ctx, messages)
	if err != nil {
		j.ready.Store(false)
	}
	if api, ok := errors.AsType[*jetstream.APIError](err); ok && (api.ErrorCode == accountFull || api.ErrorCode == serverFull) {
		j.full.note(j.w.policy)
		return fmt.Errorf("JetStream's storage is full: %w", err)
	}
	return err
}

// open reports whether there is a journal, which it creates if need be. A fleet that may
// not have one goes on without, as the first release did, and says so.
func (j *journal) open(ctx context.Context) (bool, error) {
	if !j.wanted() || j.ready.Load() {
		return j.wanted(), nil
	}
	if err := j.opening.Acquire(ctx, 1); err != nil {
		return false, err
	}
	defer j.opening.Release(1)
	if at := j.refusedAt.Load(); j.ready.Load() || at != nil && time.Since(*at) < refusalLasts {
		return j.ready.Load(), nil
	}
	err := j.prepare(ctx)
	if _, final := errors.AsType[refusal](err); final {
		j.refusedAt.Store(new(time.Now()))
		j.w.metrics.keptFor(0)
		j.w.log.Error().Err(err).Msg("working without RETAIND_KEEP_STORED, so a failover of Postgres can lose changes; mend the cause, or set it to 0")
		return false, nil
	} else if err != nil {
		return false, err
	}
	j.refusedAt.Store(nil)
	j.ready.Store(true)
	return true, nil
}

// prepare creates the stream or brings it up to the settings, and checks that it can be read.
func (j *journal) prepare(ctx context.Context) error {
	b, c := j.w.broker, j.w.config
	want := jetstream.StreamConfig{
		Name: b.names.StoredStream(), Subjects: []string{b.names.Stored() + ">"},
		Metadata: map[string]string{journalKey: rand.Text(), ownerKey: b.database},
		MaxAge:   *cmp.Or(c.KeepStored, new(defaultKeepStored)), MaxBytes: cmp.Or(c.StoredMaxBytes, defaultStoredMaxBytes),
	}
	step, cancel := b.briefly(ctx)
	defer cancel()
	have, err := b.stream(step, want, true)
	if err != nil {
		return err
	}
	if have.Retention != jetstream.LimitsPolicy || have.MaxMsgsPerSubject > 0 {
		return refuse("stream %s needs limits retention, and no limit on the messages of a subject", have.Name)
	}
	want.Metadata, want.MaxAge, want.MaxBytes = nil, *cmp.Or(c.KeepStored, &have.MaxAge), c.StoredMaxBytes
	if err := b.update(step, have, want); err != nil {
		j.w.log.Error().Err(err).Msg("can't change the stream of stored changes; it stays as it is")
	}
	stream, err := b.js.Stream(step, have.Name)
	if err != nil {
		return err
	}
	step, cancel = b.briefly(ctx)
	defer cancel()
	switch _, err := stream.GetMsg(step, 1); {
	case err == nil, errors.Is(err, jetstream.ErrMsgNotFound):
		return nil
	case isRefusedPublish(b.js.Conn().LastError()):
		return refuse("NATS does not let this worker publish to $JS.API.STREAM.MSG.GET.%s: %w", have.Name, b.js.Conn().LastError())
	default:
		return err
	}
}

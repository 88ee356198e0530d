package consumer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/retaind/retaind/persistence"
)

const (
	// checkpointEvery is how often a worker compares Postgres with the journal.
	checkpointEvery = time.Second
	// partsArriveWithin is how long the rest of an entry is waited for. After that its writer
	// has failed, and has told nobody that the change is safe.
	partsArriveWithin = time.Minute
)

// Recovered reports why Postgres should not be read yet, if it may have gone back in
// time and not have its lost changes back. It asks Postgres only after that has been away.
func (w *Worker) Recovered(ctx context.Context) error {
	if w.journal.current.Load() {
		return nil
	}
	if e, err := w.journal.epoch(ctx); err != nil || e.Recovered {
		return err
	}
	return w.journal.Recover(ctx)
}

// checkpoint keeps Postgres's checkpoint at the end of the journal, until ctx ends.
func (w *Worker) checkpoint(ctx context.Context) {
	for failing := false; sleep(ctx, checkpointEvery, nil); {
		err := w.journal.Recover(ctx)
		if err != nil && ctx.Err() == nil && !failing {
			w.log.Warn().Err(err).Msg("can't check Postgres against the stream of stored changes; retrying")
		}
		failing = err != nil
	}
}

// checkpointLast leaves nothing past the checkpoint, where it would seem lost once it has expired.
func (w *Worker) checkpointLast(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = w.journal.Recover(ctx) // the receipts tell the next worker nearly as much
}

func (j *journal) epoch(ctx context.Context) (persistence.Epoch, error) {
	look, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	e, err := j.w.writer.Epoch(look)
	j.current.Store(err == nil && e.Recovered)
	return e, err
}

// Recover applies the entries that Postgres lacks, and moves its checkpoint past them.
// Nearly always there are none. It can be cut short at any point, and called again.
func (j *journal) Recover(ctx context.Context) error {
	if err := j.recovering.Acquire(ctx, 1); err != nil {
		return err
	}
	defer j.recovering.Release(1)
	was, err := j.epoch(ctx)
	if err != nil {
		return err
	}
	now := persistence.Epoch{Name: was.Name}
	on, err := j.open(ctx)
	if was.Unsent && was.Recovered && err == nil { // with no journal this only drops them
		if err := j.w.writer.SendUnsent(ctx, was.Name); err != nil && ctx.Err() == nil {
			j.w.log.Warn().Err(err).Msg("can't copy a change to NATS; retrying")
		}
	}
	if on {
		now, err = j.catchUp(ctx, was)
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		j.ready.Store(false)
	}
	if err != nil || was.Recovered && (!on || now == was) {
		return err
	}
	step, cancel := context.WithTimeout(ctx, intakeTimeout)
	defer cancel()
	requests, err := j.w.writer.SaveEpoch(step, now)
	j.w.request(ctx, requests)
	if err == nil {
		j.current.Store(true)
	}
	if !was.Recovered {
		j.w.committed.send()
	}
	return err
}

// catchUp returns e with the checkpoint that it has earned.
func (j *journal) catchUp(ctx context.Context, e persistence.Epoch) (persistence.Epoch, error) {
	stream, info, err := j.look(ctx, e.Name)
	if err != nil {
		return e, err
	}
	state := info.State
	if id := info.Config.Name + " " + info.Config.Metadata[journalKey]; id != e.Journal {
		e.Journal, e.Position = id, 0
	}
	entries := map[int64]*entry{}
	for subject := range state.Subjects {
		if subject != j.w.broker.names.Stored()+e.Name {
			if err := j.list(ctx, stream, subject, e.Position+1, state.LastSeq, entries); err != nil {
				return e, err
			}
		}
	}
	if err := j.checkGap(ctx, e); err != nil {
		return e, err
	}
	e.Position = state.LastSeq
	for receipt, en := range entries {
		if slices.Contains(en.parts, 0) {
			if delete(entries, receipt); info.TimeStamp.Sub(en.time) < partsArriveWithin {
				e.Position = min(e.Position, en.first-1)
			}
		}
	}
	return e, j.redo(ctx, stream, e.Name, entries)
}

// look returns the stream, and its state with the subjects of the epoch's database.
func (j *journal) look(ctx context.Context, epoch string) (jetstream.Stream, *jetstream.StreamInfo, error) {
	b := j.w.broker
	if !b.js.Conn().IsConnected() {
		return nil, nil, nats.ErrDisconnected
	}
	ctx, cancel := b.briefly(ctx)
	defer cancel()
	stream, err := b.js.Stream(ctx, b.names.StoredStream())
	if err != nil {
		return nil, nil, err
	}
	database, _, _ := strings.Cut(epoch, ".")
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(b.names.Stored()+database+".*"))
	if err != nil {
		return nil, nil, err
	}
	if info.Cluster != nil && info.Cluster.Leader == "" {
		return nil, nil, fmt.Errorf("stream %s has no leader", info.Config.Name) // a follower may lack its end
	}
	keeps := info.Config.MaxAge
	if nearlyFull := info.Config.MaxBytes > 0 && info.State.Bytes > uint64(info.Config.MaxBytes)/10*9; nearlyFull {
		keeps = info.TimeStamp.Sub(info.State.FirstTime)
	}
	if j.full.hopeless() {
		keeps = 0
	}
	j.w.metrics.keptFor(keeps)
	return stream, info, nil
}

// An entry is where the journal has one change.
type entry struct {
	// parts are sequences, and 0 for one that was not found. first and time are those of the first that was.
	parts []uint64
	first uint64
	time  time.Time
}

// list adds the entries of one epoch, within the given sequences.
func (j *journal) list(ctx context.Context, stream jetstream.Stream, subject string, from, through uint64, entries map[int64]*entry) error {
	for from <= through {
		message, err := j.get(ctx, stream, from, jetstream.WithGetMsgSubject(subject))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			break
		} else if err != nil {
			return err
		}
		from = message.Sequence + 1
		var receipt int64
		var part, parts uint16
		if _, err := fmt.Sscanf(message.Header.Get(partHeader), partFormat, &receipt, &part, &parts); err != nil || part == 0 {
			continue // no worker wrote it
		}
		if entries[receipt] == nil {
			entries[receipt] = &entry{parts: make([]uint64, parts), first: message.Sequence, time: message.Time}
		}
		if en := entries[receipt]; int(part) <= len(en.parts) {
			en.parts[part-1] = message.Sequence
		}
	}
	return nil
}

func (j *journal) get(ctx context.Context, stream jetstream.Stream, sequence uint64, opts ...jetstream.GetMsgOpt) (*jetstream.RawStreamMsg, error) {
	ctx, cancel := j.w.broker.briefly(ctx)
	defer cancel()
	return stream.GetMsg(ctx, sequence, opts...)
}

// checkGap reports the entries that have expired past the checkpoint, unless Postgres has as many
// receipts. It looks at the stream anew, since entries go on expiring while they are listed.
func (j *journal) checkGap(ctx context.Context, e persistence.Epoch) error {
	if e.Recovered {
		return nil
	}
	_, info, err := j.look(ctx, e.Name)
	if err != nil || info.State.FirstSeq <= e.Position+1 {
		return err
	}
	when := "about " + e.SavedAt.UTC().Format(time.RFC3339)
	if e.SavedAt.IsZero() {
		if info.Config.Metadata[ownerKey] != j.w.broker.database {
			return nil // a new database, and what expired was another's
		}
		when = "before " + info.Created.UTC().Format(time.RFC3339)
	}
	held, err := j.w.writer.Unsaved(ctx)
	if expired := info.State.FirstSeq - e.Position - 1; err != nil || expired <= held {
		return err
	}
	return j.lose(ctx, e.Name, "it went back to "+when+", which is further than NATS keeps stored changes, "+
		"so repeat the events, deletions and revocations since then")
}

func (j *journal) lose(ctx context.Context, epoch, what string) error {
	j.w.log.Error().Str("lost", what).Msg("Postgres has gone back in time, and not everything can be brought back")
	return j.w.writer.ReportLoss(ctx, epoch, what)
}

func (j *journal) redo(ctx context.Context, stream jetstream.Stream, epoch string, entries map[int64]*entry) error {
	if len(entries) == 0 {
		return nil
	}
	missing, err := j.w.writer.Missing(ctx, epoch, slices.Collect(maps.Keys(entries)))
	if err != nil || len(missing) == 0 {
		return err
	}
	j.w.log.Warn().Int("changes", len(missing)).Time("since", entries[missing[0]].time).
		Msg("Postgres has gone back in time; applying again what it has lost")
	for _, receipt := range missing {
		var requests []persistence.Request
		data, err := j.read(ctx, stream, entries[receipt])
		if err == nil {
			requests, err = j.w.writer.Redo(ctx, epoch, receipt, data)
			j.w.request(ctx, requests)
		}
		if errors.Is(err, persistence.ErrLost) {
			err = j.lose(ctx, epoch, err.Error())
		}
		if err != nil {
			return err
		}
	}
	j.w.committed.send()
	j.w.log.Warn().Int("changes", len(missing)).Msg("Postgres has caught up with the stream of stored changes")
	return nil
}

func (j *journal) read(ctx context.Context, stream jetstream.Stream, en *entry) (data []byte, _ error) {
	for _, sequence := range en.parts {
		message, err := j.get(ctx, stream, sequence)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil, fmt.Errorf("%w: it expired during the recovery", persistence.ErrLost)
		} else if err != nil {
			return nil, err
		}
		data = append(data, message.Data...)
	}
	return data, nil
}

package consumer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/retaind/retaind/persistence"
)

// The reasons for which a worker that is connected to both servers can still do no work.
// Another is [persistence.ErrReadOnly].
var (
	ErrNoJetStream = errors.New("JetStream does not answer")
	ErrIntakeStuck = errors.New("messages wait in NATS, and the fleet has stored none for two leases")
)

// Ready reports why the worker can't take work, if it can't. The model is no
// part of that: events are stored without it.
func (w *Worker) Ready(ctx context.Context) error {
	if !w.broker.js.Conn().IsConnected() {
		return errors.New("NATS is unreachable")
	}
	if err := w.store.Ping(ctx); errors.Is(err, persistence.ErrReadOnly) {
		return err
	} else if err != nil {
		return errors.New("Postgres is unreachable") //nolint:staticcheck // a proper noun
	}
	select {
	case <-w.started:
	default:
		return errors.New("the worker is starting")
	}
	if _, _, err := w.Backlog(ctx); err != nil {
		return fmt.Errorf("%w: %w", ErrNoJetStream, err)
	}
	if err := w.Recovered(ctx); err != nil || !w.intakeIsStuck() {
		return err
	}
	return ErrIntakeStuck
}

// Stalled names what keeps events from being stored although both servers answer:
// "read_only" for Postgres, "intake_stuck", or "" if nothing does.
func (w *Worker) Stalled(ctx context.Context) string {
	switch {
	case errors.Is(w.store.Ping(ctx), persistence.ErrReadOnly):
		return "read_only"
	case w.intakeIsStuck():
		return "intake_stuck"
	default:
		return ""
	}
}

// intakeIsStuck allows for a dead worker's messages, which come back after one lease.
func (w *Worker) intakeIsStuck() bool { return w.progress.stuckFor() > 2*w.policy.Lease }

// watchProgress looks at the backlog even if nobody asks, so that the first who does is told.
func (w *Worker) watchProgress(ctx context.Context) {
	for sleep(ctx, w.policy.Lease/3, nil) {
		_, _, _ = w.Backlog(ctx) // the pulls report an outage
	}
}

// progress follows the fleet's intake as the broker sees it, so it shows a stall of any
// cause, such as a full disk or a lock.
type progress struct {
	mu    sync.Mutex
	acked uint64
	// since and until are the first and last time that messages were seen to wait, with no ack between.
	since, until time.Time
}

func (p *progress) note(info *jetstream.ConsumerInfo) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// A message that is on its first delivery is being worked on, however long that takes.
	waiting := info.NumPending > 0 || info.NumRedelivered > 0 && info.NumAckPending > 0
	acked := info.Delivered.Stream - uint64(info.NumAckPending)
	if p.until = time.Now(); !waiting {
		p.since = time.Time{}
	} else if acked != p.acked || p.since.IsZero() {
		p.since = p.until
	}
	p.acked = acked
}

func (p *progress) stuckFor() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.since.IsZero() {
		return 0
	}
	return p.until.Sub(p.since)
}

package persistence

import (
	"context"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/ledger"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/policy"
)

// Fleet returns what all workers share about the model.
func (s *Store) Fleet(ctx context.Context) (policy.Fleet, error) { return ledger.Fleet(ctx, s.pool) }

// SetPaused stops or resumes the fleet's model calls.
func (w *Writer) SetPaused(ctx context.Context, paused bool) error {
	return ledger.SetPaused(ctx, w.db, paused)
}

// SetLimits sets the limits of the whole fleet. If they differ from the old
// ones, it releases the work that those held.
func (w *Writer) SetLimits(ctx context.Context, limits policy.Limits) ([]Request, error) {
	return toPublish(ledger.SetLimits(ctx, w.db, limits))
}

// A Probe is a probe that has been admitted.
type Probe struct{ inner *ledger.Probe }

// StartProbe returns a probe for the caller to make within the timeout, or nil if
// none is due, no work waits for one, or another worker was first. f is the fleet
// as lately read.
func (w *Writer) StartProbe(ctx context.Context, f policy.Fleet, most memory.Usage, timeout time.Duration) (*Probe, error) {
	probe, err := ledger.StartProbe(ctx, w.db, f, most, timeout)
	if probe == nil {
		return nil, err
	}
	return &Probe{probe}, nil
}

// FinishProbe records how a probe went. One that passes puts back the chunks whose
// replay is due. If it closes an open breaker, it puts back all that the outage made
// give up, and wakes what was parked.
func (w *Writer) FinishProbe(ctx context.Context, p *Probe, used memory.Usage, result policy.Failure) ([]Request, error) {
	verdict, err := p.inner.Finish(ctx, w.db, used, result)
	if err != nil || !verdict.Passed {
		return nil, err
	}
	var woken []queue.Request
	if verdict.EndedOutage {
		if woken, err = w.db.WakeAfterOutage(ctx); err != nil {
			return toPublish(woken, err)
		}
	}
	replayed, err := w.rounds.AutoReplay(ctx, w.db.Rules.Policy.ReplayHorizon(verdict.EndedOutage, verdict.At))
	return toPublish(append(woken, replayed...), err)
}

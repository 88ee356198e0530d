package persistence

import (
	"context"
	"slices"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/ledger"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/policy"
)

// Fleet returns what all workers share, as the healthiest of their extracting providers sees it.
func (s *Store) Fleet(ctx context.Context) (policy.Fleet, error) {
	provider, err := ledger.Healthiest(ctx, s.pool)
	if err != nil {
		return policy.Fleet{}, err
	}
	return ledger.Fleet(ctx, s.pool, provider)
}

// Fleet returns what all workers share, as the writer's provider sees it.
func (w *Writer) Fleet(ctx context.Context) (policy.Fleet, error) {
	return ledger.Fleet(ctx, w.db.Pool, w.db.Rules.Provider.ID)
}

// Announce says that the writer's provider is in use for the given kinds, and will be for a while.
func (w *Writer) Announce(ctx context.Context, kinds []policy.Kind, while time.Duration) error {
	return ledger.Announce(ctx, w.db, kinds, while)
}

// Spent is what became of a call of [Writer.Spend].
type Spent struct {
	Admission policy.Admission
	// Fleet is as the admission saw it, and says why a call was [policy.Held].
	Fleet policy.Fleet
	// Requests are for the operations that had to wait for the call to end.
	Requests []Request
}

// Spend makes a call that belongs to no round, such as the embedding of a search, and
// counts it for the bank. If the fleet or a budget does not admit the call, it is not made.
// It must end within the timeout.
func (w *Writer) Spend(ctx context.Context, bank string, kind policy.Kind, most memory.Usage, timeout time.Duration,
	call func() (memory.Usage, policy.Failure),
) (Spent, error) {
	inner, err := ledger.Spend(ctx, w.db, bank, kind, most, timeout, call)
	spent := Spent{Admission: inner.Admission, Fleet: inner.Fleet}
	if err == nil && inner.MadeRoom {
		// If this fails, the timers of those operations wake them.
		spent.Requests, _ = toPublish(w.db.WakeCrowded(ctx, bank, 1))
	}
	return spent, err
}

// SetPaused stops or resumes the fleet's model calls.
func (w *Writer) SetPaused(ctx context.Context, paused bool) error {
	return ledger.SetPaused(ctx, w.db, paused)
}

// SetLimits is [Writer.SetEnvironment] for all three limits.
func (w *Writer) SetLimits(ctx context.Context, limits policy.Limits) ([]Request, error) {
	_, requests, err := w.SetEnvironment(ctx, Environment{
		DailyTokens: &limits.DailyTokens, BankDailyTokens: &limits.BankDailyTokens, MaxInFlight: &limits.MaxInFlight,
	})
	return requests, err
}

// A Probe is a probe that has been admitted.
type Probe struct{ inner *ledger.Probe }

// StartProbe returns a probe for the caller to make within the timeout, or nil if
// none is due, no work waits for one, or another worker was first. f is the fleet
// as lately read.
func (w *Writer) StartProbe(ctx context.Context, f policy.Fleet, most memory.Usage, timeout time.Duration) (*Probe, error) {
	return probeOf(ledger.StartProbe(ctx, w.db, f, most, timeout, false))
}

// StartWantedProbe is [Writer.StartProbe] for a provider that is wanted though no work may wait for it.
func (w *Writer) StartWantedProbe(ctx context.Context, f policy.Fleet, most memory.Usage, timeout time.Duration) (*Probe, error) {
	return probeOf(ledger.StartProbe(ctx, w.db, f, most, timeout, true))
}

func probeOf(probe *ledger.Probe, err error) (*Probe, error) {
	if probe == nil {
		return nil, err
	}
	return &Probe{probe}, nil
}

// FinishProbe records how a probe went. One that passes puts back the chunks whose
// replay is due. If the provider is back after an outage, or is down and another stands in,
// it puts back all that the outage made give up, and wakes what was parked.
func (w *Writer) FinishProbe(ctx context.Context, p *Probe, used memory.Usage, result policy.Failure) ([]Request, error) {
	verdict, err := p.inner.Finish(ctx, w.db, used, result)
	if err != nil || !verdict.Passed && !verdict.EndedOutage {
		return nil, err
	}
	var woken []queue.Request
	if verdict.EndedOutage {
		if woken, err = w.db.WakeAfterOutage(ctx, verdict.Kinds); err != nil {
			return toPublish(woken, err)
		}
	}
	if !slices.Contains(verdict.Kinds, policy.Extract) {
		return toPublish(woken, nil)
	}
	replayed, err := w.rounds.AutoReplay(ctx, w.db.Rules.Policy.ReplayHorizon(verdict.EndedOutage, verdict.At))
	return toPublish(append(woken, replayed...), err)
}

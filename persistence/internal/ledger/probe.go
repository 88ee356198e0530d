package ledger

import (
	"context"
	"slices"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/policy"
)

// A Probe is a probe that has been admitted.
type Probe struct {
	reservation *Reservation
	sent        time.Time
}

// probeWanted asks whether any work waits for a probe, given the breaker's state
// and the kinds that use the model.
const probeWanted = `SELECT CASE $1::text
	WHEN 'probing' THEN true
	WHEN 'closed' THEN (replay_at <= now()) IS TRUE
	ELSE replay_at IS NOT NULL OR EXISTS (SELECT FROM operations WHERE kind = ANY($2) AND NOT failed) END
	FROM (SELECT min(replay_at) AS replay_at FROM tasks) first`

// StartProbe returns a probe for the caller to make within the timeout, or nil
// if none is due, no work waits for one, or another worker was first.
func StartProbe(ctx context.Context, db *queue.DB, f policy.Fleet, most memory.Usage, timeout time.Duration) (*Probe, error) {
	if !f.ProbeDue() {
		return nil, nil
	}
	var wanted bool
	kinds := slices.DeleteFunc(policy.Kinds(), func(k policy.Kind) bool { return !k.UsesModel() })
	if err := db.Pool.QueryRow(ctx, probeWanted, f.Breaker, kinds).Scan(&wanted); err != nil || !wanted {
		return nil, err
	}
	var probe *Probe
	_, err := db.Change(ctx, pg.Keyed, nil, func(t *queue.Tx) error {
		b := OpenBudget(t, nil)
		if err := t.Flush(ctx); err != nil {
			return err
		}
		if !b.Fleet.ProbeDue() || b.Fleet.Breaker != f.Breaker {
			return nil
		}
		if r, _ := b.Reserve("", string(memory.Probe), 0, most, true); r != nil {
			r.ExpiresAt = t.Now.Add(timeout + t.Rules.Policy.Lease)
			b.Fleet.NextProbe, b.changed = t.Now.Add(t.Rules.Policy.ProbeInterval), true
			probe = &Probe{reservation: r, sent: t.Now}
		}
		b.Save()
		return nil
	})
	if err != nil {
		return nil, err
	}
	return probe, nil
}

// A Verdict is what a probe found.
type Verdict struct {
	Passed bool
	// EndedOutage is set if it closed a breaker that was open.
	EndedOutage bool
	At          time.Time
}

// Finish records how the probe went.
func (p *Probe) Finish(ctx context.Context, db *queue.DB, used memory.Usage, result policy.Failure) (v Verdict, err error) {
	_, err = changeFleet(ctx, db, func(t *queue.Tx, f *policy.Fleet) {
		wasOpen := f.Breaker == policy.Open
		passed := t.Rules.Policy.ObserveProbe(f, result, p.sent)
		v = Verdict{Passed: passed, EndedOutage: passed && wasOpen, At: f.Now}
		Open(t).Settle(Settlement{p.reservation, result.Class, used})
	})
	return v, err
}

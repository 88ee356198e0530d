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

// probeWanted asks whether there is a reason to probe the provider $1, whose breaker is
// $2. Its kinds are $3 unless it has named them. One that is down is probed while work
// waits, or while another does its work, since it could otherwise never take that back.
const probeWanted = `SELECT CASE $2::text
		WHEN 'probing' THEN true
		WHEN 'closed' THEN (replay_at <= now()) IS TRUE
		ELSE replay_at IS NOT NULL OR EXISTS (SELECT FROM operations WHERE kind = ANY(me.kinds) AND NOT failed) OR ` + hasStandIn + ` END
	FROM (` + selectMe + `) me,
		LATERAL (SELECT min(replay_at) AS replay_at FROM tasks WHERE 'extract' = ANY(me.kinds)) first`

const (
	selectMe   = `SELECT coalesce((SELECT kinds FROM providers WHERE id = $1), $3::text[]) AS kinds`
	hasStandIn = `EXISTS (SELECT FROM providers WHERE id <> $1 AND in_use_until > now() AND breaker = 'closed' AND kinds && me.kinds)`
)

func modelKinds() []policy.Kind {
	return slices.DeleteFunc(policy.Kinds(), func(k policy.Kind) bool { return !k.UsesModel() })
}

// StartProbe returns a probe for the caller to make within the timeout, or nil
// if none is due, no work waits for one, or another worker was first. With wanted,
// someone waits for it whom Postgres doesn't know of.
func StartProbe(ctx context.Context, db *queue.DB, f policy.Fleet, most memory.Usage, timeout time.Duration, wanted bool) (*Probe, error) {
	if !f.ProbeDue() {
		return nil, nil
	}
	if !wanted {
		if err := db.Pool.QueryRow(ctx, probeWanted, db.Rules.Provider.ID, f.Breaker, modelKinds()).Scan(&wanted); err != nil || !wanted {
			return nil, err
		}
	}
	var probe *Probe
	err := Admit(ctx, db, Demand{Mode: pg.Keyed, Tokens: most.Total(), Alone: true}, func(t *queue.Tx, b *Budget) error {
		if !b.Fleet.ProbeDue() || b.Fleet.Breaker != f.Breaker {
			return nil
		}
		if r, _ := b.Reserve("", string(memory.Probe), 0, most, true); r != nil {
			r.ExpiresAt = t.Now.Add(timeout + t.Rules.Policy.Lease)
			b.Fleet.NextProbe = t.Now.Add(t.Rules.Policy.ProbeInterval)
			saveProvider(t, b.Fleet)
			probe = &Probe{reservation: r, sent: t.Now}
		}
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
	// EndedOutage is set if the provider's work can go on again: its breaker was open and
	// has closed, or it has opened and another provider stands in.
	EndedOutage bool
	// Kinds are those that the provider serves.
	Kinds []policy.Kind
	At    time.Time
}

// Finish records how the probe went.
func (p *Probe) Finish(ctx context.Context, db *queue.DB, used memory.Usage, result policy.Failure) (v Verdict, err error) {
	type me struct {
		Kinds   []policy.Kind
		StandIn bool
	}
	_, err = changeFleet(ctx, db, func(t *queue.Tx, f *policy.Fleet) {
		was := f.Breaker
		v = Verdict{Passed: t.Rules.Policy.ObserveProbe(f, result, p.sent), At: f.Now}
		saveProvider(t, *f)
		Open(t).Settle(Settlement{p.reservation, result.Class, used})
		pg.Each(t.Tx, func(m me) {
			v.Kinds, v.EndedOutage = m.Kinds, was == policy.Open && v.Passed || m.StandIn
		}, `SELECT me.kinds, $2::boolean AND `+hasStandIn+` AS stand_in FROM (`+selectMe+`) me`,
			t.Rules.Provider.ID, was != policy.Open && f.Breaker == policy.Open, modelKinds())
	})
	return v, err
}

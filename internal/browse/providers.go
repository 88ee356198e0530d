package browse

import (
	"slices"

	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/policy"
)

// selectProviders gives a JSON array of [provider]. It has those that workers use, or else
// the last one used. Until there is any, it has the one breaker of the first release's workers.
// A failure is news only while some work still waits on its account.
const selectProviders = `SELECT json_agg(json_build_object('Name', p.name, 'Kinds', p.kinds, 'Now', now(), 'Paused', f.paused,
		'SpentUntil', f.spent_until, 'Breaker', p.breaker, 'Cause', p.cause, 'Throttles', p.throttles, 'LastError', p.last_error,
		'LastErrorAt', p.last_error_at, 'NextProbe', p.next_probe, 'ThrottledUntil', p.throttled_until,
		'FailingSince', CASE WHEN p.failing_since IS NULL OR p.breaker <> 'closed' OR EXISTS (SELECT FROM tasks WHERE replay_at IS NOT NULL)
			OR EXISTS (SELECT FROM operations WHERE kind = ANY(p.kinds) AND cause IN ('unavailable', 'misconfigured'))
			THEN p.failing_since END) ORDER BY p.name, p.id)
	FROM fleet f, LATERAL (
		SELECT id, name, kinds, breaker, cause, throttles, last_error, last_error_at, failing_since, next_probe, throttled_until
		FROM providers WHERE in_use_until >= least(now(), (SELECT max(in_use_until) FROM providers))
		UNION ALL
		SELECT '', '', NULL, f.breaker, f.cause, 0, f.last_error, f.last_error_at, NULL, f.next_probe, f.throttled_until
		WHERE NOT EXISTS (SELECT FROM providers)) p`

type provider struct {
	Name  string
	Kinds []policy.Kind
	policy.Fleet
}

func (p provider) view() view.Provider {
	v := view.Provider{Name: p.Name, Kinds: p.Kinds, State: p.Health()}
	v.FailingSince, v.LastError, v.LastErrorAt = p.FailingSince, p.LastError, p.LastErrorAt
	if p.Breaker != policy.Closed {
		v.NextProbe = p.NextProbe
	}
	if p.ThrottledUntil.After(p.Now) {
		v.ThrottledUntil = p.ThrottledUntil
	}
	return v
}

// trouble ranks a provider: working, then failing, then held.
func (p provider) trouble() int {
	switch p.Health() {
	case string(policy.OK):
		return 0
	case policy.Failing:
		return 1
	default:
		return 2
	}
}

// describeProviders fills in the model's health. Each kind of work is as well off as its
// best provider, and the model as its worst kind.
func describeProviders(m *view.Model, providers []provider) {
	byTrouble := func(a, b provider) int { return a.trouble() - b.trouble() }
	deciding := []provider{slices.MinFunc(providers, byTrouble)}
	for _, kind := range policy.Kinds() {
		serving := slices.DeleteFunc(slices.Clone(providers), func(p provider) bool { return !slices.Contains(p.Kinds, kind) })
		if kind.UsesModel() && len(serving) > 0 {
			deciding = slices.Insert(deciding, 0, slices.MinFunc(serving, byTrouble))
		}
	}
	worst := slices.MaxFunc(deciding, byTrouble).view()
	m.State, m.Health = worst.State, worst.Health
	for _, p := range providers {
		if p.Kinds != nil {
			m.Providers = append(m.Providers, p.view())
		}
	}
}

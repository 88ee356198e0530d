package ledger

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/policy"
)

// A Ledger gathers what a transaction adds to the usage and activity tables.
type Ledger struct {
	// Extracted counts events, and Consolidated facts.
	Extracted, Consolidated int

	t      *queue.Tx
	lines  map[lineKey]amount
	models map[modelKey]amount
	total  amount
}

type lineKey struct {
	Bank         string
	Day          time.Time
	Kind, Result string
}

type modelKey struct {
	Bank  string
	Day   time.Time
	Model string
}

type amount struct {
	Calls, Input, Output, CachedInput, CacheWrite, Reasoning int64
	Cost                                                     float64
}

func (a amount) plus(used memory.Usage, cost float64) amount {
	return amount{
		Calls: a.Calls + 1, Input: a.Input + used.Input, Output: a.Output + used.Output, Cost: a.Cost + cost,
		CachedInput: a.CachedInput + used.CachedInput, CacheWrite: a.CacheWrite + used.CacheWrite, Reasoning: a.Reasoning + used.Reasoning,
	}
}

// owners are those that a bank's call counts for. The fleet's name is empty.
func owners(bank string) []string { return slices.Compact([]string{"", bank}) }

// Open returns a ledger that is written just before the commit, since other
// workers may want the same rows.
func Open(t *queue.Tx) *Ledger {
	l := &Ledger{t: t, lines: map[lineKey]amount{}, models: map[modelKey]amount{}}
	t.BeforeCommit = l.save
	return l
}

func (l *Ledger) enter(r *Reservation, result string, used memory.Usage, cost float64) {
	for _, owner := range owners(r.Bank) {
		line, model := lineKey{owner, r.Day, r.Kind, result}, modelKey{owner, r.Day, r.Model}
		l.lines[line], l.models[model] = l.lines[line].plus(used, cost), l.models[model].plus(used, cost)
	}
	l.total = l.total.plus(used, cost)
}

// A Settlement is how a call that had a reservation went.
type Settlement struct {
	*Reservation
	Result policy.Class
	Used   memory.Usage
}

// Settle turns reservations into what was used, on the next flush. A call that
// has already been settled as lost is not counted again.
func (l *Ledger) Settle(settlements ...Settlement) {
	if len(settlements) == 0 {
		return
	}
	byID := map[int64]Settlement{}
	for _, s := range settlements {
		byID[s.ID] = s
	}
	pg.Each(l.t.Tx, func(open struct{ ID int64 }) {
		s := byID[open.ID]
		l.enter(s.Reservation, string(s.Result), s.Used, l.t.Rules.Price.Cost(s.Used))
	}, `DELETE FROM calls WHERE id = ANY($1) RETURNING id`, slices.Collect(maps.Keys(byID)))
}

// SettleLost charges in full the calls whose workers are gone.
func SettleLost(ctx context.Context, db *queue.DB) error {
	_, err := db.Change(ctx, pg.Keyed, nil, func(t *queue.Tx) error {
		l := Open(t)
		pg.Each(t.Tx, func(r Reservation) { l.enter(&r, "lost", memory.Usage{Input: r.Input, Output: r.Output}, r.Cost) },
			`DELETE FROM calls WHERE id = ANY(ARRAY(
				SELECT id FROM calls c WHERE id >= 0 AND coalesce(expires_at,
					(SELECT lease_until FROM operations WHERE bank = c.bank AND kind = c.kind AND fence = c.fence),
					'-infinity') < clock_timestamp()
				FOR UPDATE SKIP LOCKED))
			RETURNING bank, kind, day::timestamp AT TIME ZONE 'UTC' AS day, input, output, model,
				coalesce(cost, (input * $1::float8 + output * $2::float8) / 1e6) AS cost`, t.Rules.Price.Input, t.Rules.Price.Output)
		return t.Flush(ctx)
	})
	return err
}

// Expire deletes usage by bank and activity that are older than keep. Today's
// rows stay however short that is, since they hold the banks' budgets.
func Expire(ctx context.Context, db *queue.DB, keep time.Duration) error {
	const old = `bank <> '' AND day < ((now() - $1::interval) AT TIME ZONE 'UTC')::date`
	_, err := db.Pool.Exec(ctx, `WITH a AS (DELETE FROM activity WHERE minute < now() - $1::interval),
			m AS (DELETE FROM model_usage WHERE `+old+`),
			t AS (DELETE FROM tenant_usage WHERE day < (now() AT TIME ZONE 'UTC')::date - 1),
			w AS (DELETE FROM waste WHERE day < (now() AT TIME ZONE 'UTC')::date - 1),
			p AS (DELETE FROM providers WHERE in_use_until < now() - interval '7 days')
		DELETE FROM usage WHERE `+old, keep)
	return err
}

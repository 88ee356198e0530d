package ledger

import (
	"cmp"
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

// Open returns a ledger that is written just before the commit, since every
// worker wants the fleet's rows.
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

// SettleNow settles calls ahead of [OpenBudget], so that the budget sees what they used in
// place of their reservations.
func SettleNow(ctx context.Context, t *queue.Tx, settlements []Settlement) error {
	if len(settlements) == 0 {
		return nil
	}
	ReadFleet(t, &policy.Fleet{}, true) // its lock always comes before those of the usage
	l := Open(t)
	l.Settle(settlements...)
	if err := t.Flush(ctx); err != nil {
		return err
	}
	l.save()
	t.BeforeCommit = nil
	return nil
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

// save writes each table in the order of its keys, which is the order of their locks.
func (l *Ledger) save() {
	type line struct {
		lineKey
		amount
	}
	lines := make([]line, 0, len(l.lines))
	for key, a := range l.lines {
		lines = append(lines, line{key, a})
	}
	slices.SortFunc(lines, func(a, b line) int {
		return cmp.Or(cmp.Compare(a.Bank, b.Bank), a.Day.Compare(b.Day), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Result, b.Result))
	})
	pg.Write(l.t.Tx, lines, `INSERT INTO usage AS t (bank, day, kind, result, calls, input, output, cost)
		SELECT bank, (day AT TIME ZONE 'UTC')::date, kind, result, calls, input, output, cost FROM {rows}
		ON CONFLICT (bank, day, kind, result) DO UPDATE SET calls = t.calls + excluded.calls,
			input = t.input + excluded.input, output = t.output + excluded.output, cost = t.cost + excluded.cost`)

	type model struct {
		modelKey
		amount
	}
	models := make([]model, 0, len(l.models))
	for key, a := range l.models {
		models = append(models, model{key, a})
	}
	slices.SortFunc(models, func(a, b model) int {
		return cmp.Or(cmp.Compare(a.Bank, b.Bank), a.Day.Compare(b.Day), cmp.Compare(a.Model, b.Model))
	})
	pg.Write(l.t.Tx, models, `INSERT INTO model_usage AS t (bank, day, model, calls, input, output, cached_input, cache_write, reasoning, cost)
		SELECT bank, (day AT TIME ZONE 'UTC')::date, model, calls, input, output, cached_input, cache_write, reasoning, cost FROM {rows}
		ON CONFLICT (bank, day, model) DO UPDATE SET calls = t.calls + excluded.calls, input = t.input + excluded.input,
			output = t.output + excluded.output, cached_input = t.cached_input + excluded.cached_input,
			cache_write = t.cache_write + excluded.cache_write, reasoning = t.reasoning + excluded.reasoning, cost = t.cost + excluded.cost`)

	if slices.ContainsFunc(models, func(m model) bool { return memory.TenantOf(m.Bank) != "" }) {
		pg.Write(l.t.Tx, models, `INSERT INTO tenant_usage AS t (tenant, day, tokens)
			SELECT tenant_of(bank) COLLATE "C", (day AT TIME ZONE 'UTC')::date, sum(input + output) FROM {rows}
			WHERE tenant_of(bank) <> '' GROUP BY 1, 2 ORDER BY 1, 2
			ON CONFLICT (tenant, day) DO UPDATE SET tokens = t.tokens + excluded.tokens`)
	}

	if l.total.Calls == 0 && l.Extracted == 0 && l.Consolidated == 0 {
		return
	}
	l.t.Exec(`INSERT INTO activity AS a (minute, extracted, consolidated, calls, input, output) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (minute) DO UPDATE SET extracted = a.extracted + $2, consolidated = a.consolidated + $3,
			calls = a.calls + $4, input = a.input + $5, output = a.output + $6`,
		l.t.Now.Truncate(time.Minute), l.Extracted, l.Consolidated, l.total.Calls, l.total.Input, l.total.Output)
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

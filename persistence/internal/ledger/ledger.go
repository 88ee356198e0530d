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

	t     *queue.Tx
	lines map[lineKey]amount
	total amount
}

type lineKey struct {
	Bank         string
	Day          time.Time
	Kind, Result string
}

type amount struct{ Calls, Input, Output int64 }

func (a amount) plus(used memory.Usage) amount {
	return amount{a.Calls + 1, a.Input + used.Input, a.Output + used.Output}
}

// Open returns a ledger that is written just before the commit, since every
// worker wants the fleet's rows.
func Open(t *queue.Tx) *Ledger {
	l := &Ledger{t: t, lines: map[lineKey]amount{}}
	t.BeforeCommit = l.save
	return l
}

func (l *Ledger) enter(r *Reservation, result string, used memory.Usage) {
	for _, bank := range slices.Compact([]string{"", r.Bank}) {
		key := lineKey{bank, r.Day, r.Kind, result}
		l.lines[key] = l.lines[key].plus(used)
	}
	l.total = l.total.plus(used)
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
		l.enter(s.Reservation, string(s.Result), s.Used)
	}, `DELETE FROM calls WHERE id = ANY($1) RETURNING id`, slices.Collect(maps.Keys(byID)))
}

// SettleLost charges in full the calls whose workers are gone.
func SettleLost(ctx context.Context, db *queue.DB) error {
	_, err := db.Change(ctx, pg.Keyed, nil, func(t *queue.Tx) error {
		l := Open(t)
		pg.Each(t.Tx, func(r Reservation) { l.enter(&r, "lost", memory.Usage{Input: r.Input, Output: r.Output}) },
			`DELETE FROM calls WHERE id = ANY(ARRAY(
				SELECT id FROM calls c WHERE id >= 0 AND coalesce(expires_at,
					(SELECT lease_until FROM operations WHERE bank = c.bank AND kind = c.kind AND fence = c.fence),
					'-infinity') < clock_timestamp()
				FOR UPDATE SKIP LOCKED))
			RETURNING bank, kind, day::timestamp AT TIME ZONE 'UTC' AS day, input, output`)
		return t.Flush(ctx)
	})
	return err
}

func (l *Ledger) save() {
	type line struct {
		lineKey
		amount
		Cost float64
	}
	lines := make([]line, 0, len(l.lines))
	for key, a := range l.lines {
		lines = append(lines, line{key, a, (float64(a.Input)*l.t.Rules.InputPrice + float64(a.Output)*l.t.Rules.OutputPrice) / 1e6})
	}
	slices.SortFunc(lines, func(a, b line) int { // the order of their locks
		return cmp.Or(cmp.Compare(a.Bank, b.Bank), a.Day.Compare(b.Day), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Result, b.Result))
	})
	pg.Write(l.t.Tx, lines, `INSERT INTO usage AS t (bank, day, kind, result, calls, input, output, cost)
		SELECT bank, (day AT TIME ZONE 'UTC')::date, kind, result, calls, input, output, cost FROM {rows}
		ON CONFLICT (bank, day, kind, result) DO UPDATE SET calls = t.calls + excluded.calls,
			input = t.input + excluded.input, output = t.output + excluded.output, cost = t.cost + excluded.cost`)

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
	_, err := db.Pool.Exec(ctx, `WITH a AS (DELETE FROM activity WHERE minute < now() - $1::interval)
		DELETE FROM usage WHERE bank <> '' AND day < ((now() - $1::interval) AT TIME ZONE 'UTC')::date`, keep)
	return err
}

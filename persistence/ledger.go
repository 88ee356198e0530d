package persistence

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/retaind/retaind/memory"
)

// A ledger gathers what a transaction adds to the usage and activity tables.
type ledger struct {
	entries                 map[ledgerKey]ledgerEntry
	total                   ledgerEntry
	extracted, consolidated int
}

type ledgerKey struct {
	bank         string
	day          time.Time
	kind, result string
}

type ledgerEntry struct{ calls, input, output int64 }

func (e ledgerEntry) plus(used memory.Usage) ledgerEntry {
	return ledgerEntry{e.calls + 1, e.input + used.Input, e.output + used.Output}
}

// openLedger returns a ledger that is written last, since every worker wants
// the fleet's rows.
func (t *tx) openLedger() *ledger {
	l := &ledger{entries: map[ledgerKey]ledgerEntry{}}
	t.last = func() { l.save(t) }
	return l
}

func (l *ledger) enter(r *reservation, result string, used memory.Usage) {
	for _, bank := range slices.Compact([]string{"", r.Bank}) {
		key := ledgerKey{bank, r.Day, r.Kind, result}
		l.entries[key] = l.entries[key].plus(used)
	}
	l.total = l.total.plus(used)
}

// settle turns the calls' reservations into what they used, on the next flush.
// One that the sweep has already settled as lost is not counted again.
func (l *ledger) settle(t *tx, calls []*Call) {
	byID := map[int64]*Call{}
	for _, call := range calls {
		if call.reservation != nil {
			byID[call.reservation.ID] = call
		}
	}
	if len(byID) == 0 {
		return
	}
	t.each(func(rows pgx.Rows) error {
		var id int64
		if err := rows.Scan(&id); err != nil {
			return err
		}
		l.enter(byID[id].reservation, string(byID[id].Failure.Class), byID[id].Answer.Usage)
		return nil
	}, `DELETE FROM calls WHERE id = ANY($1) RETURNING id`, slices.Collect(maps.Keys(byID)))
}

// settleLost charges in full the calls whose workers are gone, on the next flush.
func (l *ledger) settleLost(t *tx) {
	t.each(func(rows pgx.Rows) error {
		var r reservation
		if err := rows.Scan(&r.Bank, &r.Kind, &r.Day, &r.Input, &r.Output); err != nil {
			return err
		}
		l.enter(&r, "lost", memory.Usage{Input: r.Input, Output: r.Output})
		return nil
	}, `DELETE FROM calls WHERE id = ANY(ARRAY(
			SELECT id FROM calls c WHERE id >= 0 AND coalesce(expires_at,
				(SELECT lease_until FROM operations WHERE bank = c.bank AND kind = c.kind AND fence = c.fence),
				'-infinity') < clock_timestamp()
			FOR UPDATE SKIP LOCKED))
		RETURNING bank, kind, day, input, output`)
}

func (l *ledger) save(t *tx) {
	type row struct {
		Bank                 string
		Day                  time.Time
		Kind, Result         string
		Calls, Input, Output int64
		Cost                 float64
	}
	rows := make([]row, 0, len(l.entries))
	for k, e := range l.entries {
		cost := (float64(e.input)*t.rules.InputPrice + float64(e.output)*t.rules.OutputPrice) / 1e6
		rows = append(rows, row{k.bank, k.day, k.kind, k.result, e.calls, e.input, e.output, cost})
	}
	slices.SortFunc(rows, func(a, b row) int {
		return cmp.Or(cmp.Compare(a.Bank, b.Bank), a.Day.Compare(b.Day), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Result, b.Result))
	})
	execRows(t, rows, `INSERT INTO usage AS u (bank, day, kind, result, calls, input, output, cost)
		SELECT * FROM unnest($1::text[], $2::date[], $3::text[], $4::text[], $5::bigint[], $6::bigint[], $7::bigint[], $8::float8[])
		ON CONFLICT (bank, day, kind, result) DO UPDATE SET calls = u.calls + excluded.calls,
			input = u.input + excluded.input, output = u.output + excluded.output, cost = u.cost + excluded.cost`)

	if l.total.calls == 0 && l.extracted == 0 && l.consolidated == 0 {
		return
	}
	t.exec(`INSERT INTO activity AS a (minute, extracted, consolidated, calls, input, output) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (minute) DO UPDATE SET extracted = a.extracted + $2, consolidated = a.consolidated + $3,
			calls = a.calls + $4, input = a.input + $5, output = a.output + $6`,
		t.now.Truncate(time.Minute), l.extracted, l.consolidated, l.total.calls, l.total.input, l.total.output)
}

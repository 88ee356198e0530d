package persistence

import (
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/policy"
)

// A reservation is a row of the calls table.
type reservation struct {
	ID, Fence     int64
	Bank, Kind    string
	Day           time.Time
	Input, Output int64
	ExpiresAt     pgtype.Timestamptz
}

// A budget is today's spending, read under the fleet's lock.
type budget struct {
	fleet, stored policy.Fleet
	day           time.Time
	spend         map[string]policy.Spend // by bank; "" is the fleet
	reserved      []*reservation
}

// openBudget locks the fleet. The budget is ready after the next flush.
func (t *tx) openBudget(banks []string) *budget {
	b := &budget{spend: map[string]policy.Spend{}}
	t.readFleet(&b.fleet, "FOR UPDATE")
	t.row(`SELECT (now() AT TIME ZONE 'UTC')::date`).QueryRow(func(row pgx.Row) error {
		b.stored = b.fleet
		return row.Scan(&b.day)
	})
	// One statement, so a call that is being settled is seen once: reserved or spent.
	t.each(func(rows pgx.Rows) error {
		var bank string
		var s policy.Spend
		if err := rows.Scan(&bank, &s.Settled, &s.Reserved, &s.InFlight); err != nil {
			return err
		}
		b.add(bank, s)
		return nil
	}, `SELECT bank, input + output, 0, 0 FROM usage WHERE bank = ANY($1) AND day = (now() AT TIME ZONE 'UTC')::date
		UNION ALL
		SELECT bank, 0, CASE WHEN day = (now() AT TIME ZONE 'UTC')::date THEN input + output ELSE 0 END, 1
		FROM calls WHERE id >= 0`, append([]string{""}, banks...))
	return b
}

// add counts s for the bank. The ledger has rows of its own for the fleet, but
// a call in flight has one row for both.
func (b *budget) add(bank string, s policy.Spend) {
	was := b.spend[bank]
	b.spend[bank] = policy.Spend{Settled: was.Settled + s.Settled, Reserved: was.Reserved + s.Reserved, InFlight: was.InFlight + s.InFlight}
	if bank != "" && s.InFlight > 0 {
		b.add("", s)
	}
}

// reserve sets tokens aside for a call, if the limits allow. If they don't and
// no smaller call is possible, the fleet is held for the day.
func (b *budget) reserve(bank, kind string, fence int64, most memory.Usage, smallest bool) (*reservation, policy.Admission) {
	limits := b.fleet.Limits
	if bank == "" {
		limits.BankDailyTokens = 0
	}
	answer := limits.Admit(most.Total(), b.spend[""], b.spend[bank])
	if answer == policy.FleetSpent && smallest {
		b.fleet.Exhaust(b.day)
	}
	if answer != policy.Admitted {
		return nil, answer
	}
	r := &reservation{ID: rand.Int64(), Fence: fence, Bank: bank, Kind: kind, Day: b.day, Input: most.Input, Output: most.Output}
	b.reserved = append(b.reserved, r)
	b.add(bank, policy.Spend{Reserved: most.Total(), InFlight: 1})
	return r, answer
}

func (b *budget) save(t *tx) {
	rows := make([]reservation, len(b.reserved))
	for i, r := range b.reserved {
		rows[i] = *r
	}
	execRows(t, rows, `INSERT INTO calls (id, fence, bank, kind, day, input, output, expires_at)
		SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::text[], $4::text[], $5::date[], $6::bigint[], $7::bigint[], $8::timestamptz[])`)
	if b.fleet != b.stored {
		t.saveFleet(b.fleet)
	}
}

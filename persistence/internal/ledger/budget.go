package ledger

import (
	"math/rand/v2"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/policy"
)

// A Reservation is the tokens set aside for a call in flight: a row of the calls table.
type Reservation struct {
	ID, Fence     int64
	Bank, Kind    string
	Day           time.Time
	Input, Output int64
	// Model and Cost are what it is charged to and at, should its result be lost.
	Model string
	Cost  float64
	// ExpiresAt is set for a call that no lease stands for, such as a probe.
	ExpiresAt time.Time
}

// A Budget is today's spending, read under the fleet's lock.
type Budget struct {
	Fleet policy.Fleet

	t        *queue.Tx
	day      time.Time
	spend    map[string]policy.Spend // by bank; "" is the fleet
	reserved []*Reservation
	changed  bool // the fleet
}

// OpenBudget locks the fleet. The budget is ready after the next flush.
func OpenBudget(t *queue.Tx, banks []string) *Budget {
	b := &Budget{t: t, spend: map[string]policy.Spend{}}
	ReadFleet(t, &b.Fleet, true)
	t.Value(&b.day, `SELECT (now() AT TIME ZONE 'UTC')::date`)
	type row struct {
		Bank string
		policy.Spend
	}
	// One statement, so a call that is being settled is seen once: reserved or spent.
	// The usage has rows of its own for the fleet, but a call has one row for both.
	pg.Each(t.Tx, func(r row) { b.add(r.Bank, r.Spend) }, `
		SELECT bank, input + output AS settled, 0 AS reserved, 0 AS in_flight
		FROM usage WHERE bank = ANY($1) AND day = (now() AT TIME ZONE 'UTC')::date
		UNION ALL
		SELECT owner, 0, CASE WHEN day = (now() AT TIME ZONE 'UTC')::date THEN input + output ELSE 0 END, (kind <> 'embed')::int
		FROM calls, unnest(CASE bank WHEN '' THEN ARRAY[''] ELSE ARRAY['', bank] END) owner WHERE id >= 0`, append([]string{""}, banks...))
	return b
}

func (b *Budget) add(owner string, s policy.Spend) {
	was := b.spend[owner]
	b.spend[owner] = policy.Spend{Settled: was.Settled + s.Settled, Reserved: was.Reserved + s.Reserved, InFlight: was.InFlight + s.InFlight}
}

// Reserve sets tokens aside for a call of the round with the given fence, if the
// limits allow. If the fleet's budget can't pay even for the smallest call, the
// fleet is held for the day.
func (b *Budget) Reserve(bank, kind string, fence int64, most memory.Usage, smallest bool) (*Reservation, policy.Admission) {
	limits := b.Fleet.Limits
	if bank == "" {
		limits.BankDailyTokens = 0
	}
	taken := policy.Spend{Reserved: most.Total(), InFlight: 1}
	if kind == string(policy.Embed) { // the limit on calls in flight is the language model's
		limits.MaxInFlight, taken.InFlight = 0, 0
	}
	answer := limits.Admit(most.Total(), b.spend[""], b.spend[bank])
	if answer == policy.FleetSpent && smallest {
		b.Fleet.Exhaust(b.day)
		b.changed = true
	}
	if answer != policy.Admitted {
		return nil, answer
	}
	r := &Reservation{
		ID: rand.Int64(), Fence: fence, Bank: bank, Kind: kind, Day: b.day, Input: most.Input, Output: most.Output,
		Model: b.t.Rules.Provider.Model, Cost: b.t.Rules.Price.Cost(most),
	}
	b.reserved = append(b.reserved, r)
	for _, owner := range owners(bank) {
		b.add(owner, taken)
	}
	return r, answer
}

// Save stores the reservations.
func (b *Budget) Save() {
	rows := make([]Reservation, len(b.reserved))
	for i, r := range b.reserved {
		rows[i] = *r
	}
	pg.Write(b.t.Tx, rows, `INSERT INTO calls (id, fence, bank, kind, day, input, output, model, cost, expires_at)
		SELECT id, fence, bank, kind, (day AT TIME ZONE 'UTC')::date, input, output, model, cost, expires_at FROM {rows}`)
	if b.changed {
		saveFleet(b.t, b.Fleet)
	}
}

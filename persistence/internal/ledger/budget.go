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

// A Budget is today's spending, as a transaction of [Admit] sees it.
type Budget struct {
	Fleet policy.Fleet

	t        *queue.Tx
	day      time.Time
	spend    map[string]policy.Spend // by bank; "" is the fleet
	tenants  map[string]policy.Spend
	reserved []*Reservation
	changed  bool // the fleet
}

// readBudget returns a budget that is ready after the next flush.
func readBudget(t *queue.Tx, banks, tenants []string) *Budget {
	b := &Budget{t: t, spend: map[string]policy.Spend{}, tenants: map[string]policy.Spend{}}
	ReadFleet(t, &b.Fleet, false)
	t.Value(&b.day, `SELECT (now() AT TIME ZONE 'UTC')::date`)
	type row struct {
		Source, Owner string
		policy.Spend
	}
	const today = `day = (now() AT TIME ZONE 'UTC')::date`
	// One statement, so a call that is being settled is seen once: reserved or spent.
	pg.Each(t.Tx, func(r row) {
		switch r.Source {
		case "usage":
			add(b.spend, r.Owner, r.Spend)
		case "tenant_usage":
			add(b.tenants, r.Owner, r.Spend)
		default:
			b.addCall(r.Owner, r.Spend)
		}
	}, `SELECT source, owner, sum(settled)::bigint AS settled, sum(reserved)::bigint AS reserved, sum(in_flight) AS in_flight FROM (
			SELECT 'usage' AS source, bank AS owner, input + output AS settled, 0 AS reserved, 0 AS in_flight FROM usage WHERE bank = ANY($1) AND `+today+`
			UNION ALL SELECT 'tenant_usage', tenant, tokens, 0, 0 FROM tenant_usage WHERE tenant = ANY($2) AND `+today+`
			UNION ALL SELECT 'calls', CASE WHEN bank = ANY($1) OR tenant_of(bank) = ANY($2) THEN bank ELSE '' END,
				0, CASE WHEN `+today+` THEN input + output ELSE 0 END, (kind <> 'embed')::int FROM calls WHERE id >= 0
		) spending GROUP BY source, owner`, append([]string{""}, banks...), tenants)
	return b
}

// addCall counts a call in flight for its bank, its tenant and the fleet.
func (b *Budget) addCall(bank string, s policy.Spend) {
	for _, owner := range owners(bank) {
		add(b.spend, owner, s)
	}
	add(b.tenants, memory.TenantOf(bank), s)
}

func add(spend map[string]policy.Spend, owner string, s policy.Spend) {
	was := spend[owner]
	spend[owner] = policy.Spend{Settled: was.Settled + s.Settled, Reserved: was.Reserved + s.Reserved, InFlight: was.InFlight + s.InFlight}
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
	fleet, tenant, own := b.spend[""], b.tenants[memory.TenantOf(bank)], b.spend[bank]
	if kind == string(policy.Embed) { // the limits on calls in flight are the language model's
		taken.InFlight, fleet.InFlight, tenant.InFlight, own.InFlight = 0, 0, 0, 0
	}
	answer := b.t.Levels(bank).Admit(limits, most.Total(), fleet, tenant, own)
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
	b.addCall(bank, taken)
	return r, answer
}

// save stores the reservations.
func (b *Budget) save() {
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

package policy

import "time"

// OverBudget is the [Operation.Cause] of a bank that has spent its day's tokens.
const OverBudget = "over_budget"

// Limits bound what the fleet may ask of the model. Zero is no limit.
type Limits struct {
	// DailyTokens and BankDailyTokens are for one UTC day.
	DailyTokens     int64
	BankDailyTokens int64
	MaxInFlight     int
}

// Spend is what the fleet, or one bank, has used today.
type Spend struct {
	Settled int64
	// Reserved is the most that the calls in flight may add.
	Reserved int64
	InFlight int
}

// An Admission says whether a call may be made, or why not.
type Admission string

// The admissions.
const (
	Admitted Admission = "admitted"
	// FleetBusy and BankBusy mean that calls in flight are in the way. Ask again shortly.
	FleetBusy Admission = "fleet_busy"
	BankBusy  Admission = "bank_busy"
	// Held means that the fleet is not [Fleet.Ready].
	Held Admission = "held"
	// FleetSpent and BankSpent mean that a call of this size has to wait for
	// tomorrow, or for a higher budget.
	FleetSpent Admission = "fleet_spent"
	BankSpent  Admission = "bank_spent"
)

// Admit decides about a call that may use up to the given tokens. A call is
// admitted only if the budgets could pay for it and for every call in flight,
// each at its largest, so a budget is never overspent.
func (l Limits) Admit(tokens int64, fleet, bank Spend) Admission {
	over := func(used, budget int64) bool { return budget > 0 && used+tokens > budget }
	switch {
	case over(bank.Settled, l.BankDailyTokens):
		return BankSpent
	case over(fleet.Settled, l.DailyTokens):
		return FleetSpent
	case over(bank.Settled+bank.Reserved, l.BankDailyTokens):
		return BankBusy
	case over(fleet.Settled+fleet.Reserved, l.DailyTokens), l.MaxInFlight > 0 && fleet.InFlight >= l.MaxInFlight:
		return FleetBusy
	default:
		return Admitted
	}
}

// Ample reports whether the fleet is so far from its limits that a transaction may reserve
// the given tokens without waiting for others. Up to concurrent transactions may do so at once.
//
// They don't see each other's reservations, so a tenth of the budget is kept as a margin. Each
// must find that margin unused, and may reserve only an equal share of it. Whatever it does
// not see then fits in the margin. A limit on calls in flight has no margin, so a fleet with
// one is never ample.
func (l Limits) Ample(tokens int64, fleet Spend, concurrent int) bool {
	margin := l.DailyTokens / 10
	fits := tokens <= margin/int64(concurrent) && fleet.Settled+fleet.Reserved <= l.DailyTokens-margin
	return l.MaxInFlight == 0 && (l.DailyTokens == 0 || fits)
}

// Spent reports whether a budget refused the call. What is left of the budget
// may still pay for a smaller one.
func (a Admission) Spent() bool { return a == FleetSpent || a == BankSpent }

// Oversize reports whether a call must be split because even a whole day's budget
// could not pay for it, so that it would be held for ever. probe is the size of the
// smallest call: a budget under twice that pays for no work, and splitting would not help.
func (l Limits) Oversize(tokens, probe int64) bool {
	over := func(budget int64) bool { return tokens > budget && budget > 2*probe }
	return over(l.DailyTokens) || over(l.BankDailyTokens)
}

// Exhaust holds the fleet until the end of the given day.
func (f *Fleet) Exhaust(day time.Time) { f.SpentUntil = midnight(day) }

// midnight is the end of now's UTC day.
func midnight(now time.Time) time.Time { return now.Truncate(24 * time.Hour).Add(24 * time.Hour) }

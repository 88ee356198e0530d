package policy

import "time"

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

// An Admission is the answer to a wish to call the model.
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

// Admit decides about a call that may use up to the given tokens.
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

// Exhaust holds the fleet until the end of the given day.
func (f *Fleet) Exhaust(day time.Time) { f.SpentUntil = midnight(day) }

// midnight is the end of now's UTC day.
func midnight(now time.Time) time.Time { return now.Truncate(24 * time.Hour).Add(24 * time.Hour) }

package policy

import (
	"cmp"
	"time"
)

// Settings are what an operator has set for the fleet, a tenant or a bank. Nil is unset.
type Settings struct {
	// These are limits, which apply at every level that sets one. 0 is no limit.
	DailyTokens *int64
	MaxInFlight *int
	Paused      *bool

	// For these, the level that is nearest to the bank wins.
	BatchWait    *time.Duration
	Instructions *string
	// MentalModels are templates that each bank gets: questions, by name.
	MentalModels map[string]string
	KeepFor      *time.Duration
}

// Levels are the settings that bear on one bank.
type Levels struct{ Fleet, Tenant, Bank Settings }

// Batching is b with the nearest level's wait, if any sets one.
func (l Levels) Batching(b Batching) Batching {
	b.Wait = *cmp.Or(l.Bank.BatchWait, l.Tenant.BatchWait, l.Fleet.BatchWait, &b.Wait)
	return b
}

// Instructions are those of the nearest level that sets any.
func (l Levels) Instructions() string {
	return orZero(cmp.Or(l.Bank.Instructions, l.Tenant.Instructions, l.Fleet.Instructions))
}

// MentalModels are the templates of the nearest level that sets any.
func (l Levels) MentalModels() map[string]string {
	for _, s := range []Settings{l.Bank, l.Tenant} {
		if s.MentalModels != nil {
			return s.MentalModels
		}
	}
	return l.Fleet.MentalModels
}

// The causes of an operation that its bank's or its tenant's settings hold. They are
// admissions too.
const (
	// Paused lasts until the setting changes.
	Paused = "paused"
	// Crowded means that the tenant's or the bank's own calls in flight are in the way. The
	// operation then leaves the queue, so that it holds no slot, and is woken when one ends.
	Crowded = "crowded"
)

// Admit is [Limits.Admit] for a bank with these settings. The fleet's own settings are
// already in limits, and a bank's budget takes the place of the one for every bank.
func (l Levels) Admit(limits Limits, tokens int64, fleet, tenant, bank Spend) Admission {
	limits.BankDailyTokens = *cmp.Or(l.Bank.DailyTokens, &limits.BankDailyTokens)
	answer := limits.Admit(tokens, fleet, bank)
	ofTenant := Limits{DailyTokens: orZero(l.Tenant.DailyTokens), MaxInFlight: orZero(l.Tenant.MaxInFlight)}.Admit(tokens, tenant, Spend{})
	ofBank := Limits{MaxInFlight: orZero(l.Bank.MaxInFlight)}.Admit(tokens, bank, Spend{})
	switch {
	case orZero(l.Tenant.Paused) || orZero(l.Bank.Paused):
		return Paused
	case ofTenant.Spent():
		return BankSpent
	case !answer.Spent() && (ofTenant != Admitted || ofBank != Admitted):
		return Crowded
	default:
		return answer
	}
}

// Narrow returns limits with the smallest budget that the bank or its tenant has as the bank's.
func (l Levels) Narrow(limits Limits) Limits {
	limits.BankDailyTokens = *cmp.Or(l.Bank.DailyTokens, &limits.BankDailyTokens)
	if tenant := orZero(l.Tenant.DailyTokens); tenant > 0 {
		limits.BankDailyTokens = min(tenant, cmp.Or(limits.BankDailyTokens, tenant))
	}
	return limits
}

// MayCrowd reports whether any call of the bank or its tenant can be found [Crowded].
func (l Levels) MayCrowd() bool {
	return orZero(l.Tenant.DailyTokens) > 0 || orZero(l.Tenant.MaxInFlight) > 0 || orZero(l.Bank.MaxInFlight) > 0
}

func orZero[T any](value *T) (zero T) {
	if value == nil {
		return zero
	}
	return *value
}

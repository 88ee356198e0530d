// Package ledger keeps what the fleet shares about its providers: their breakers, the
// budgets, the calls in flight, and what has been spent and wasted.
//
// A call's tokens are reserved before it is made and settled after it:
//
//	Budget.Reserve ─► a row in calls ─► (the call) ─► Ledger.Settle ─► usage
//	                        └───── its worker dies ─► SettleLost ────► usage, in full
//
// Reserving holds the lock of the fleet's row, which makes budgets exact. That lock
// also guards the providers' rows.
package ledger

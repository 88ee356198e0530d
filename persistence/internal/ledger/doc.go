// Package ledger keeps what the fleet shares about its providers: their breakers, the
// budgets, the calls in flight, and what has been spent and wasted.
//
// A call's tokens are reserved before it is made and settled after it:
//
//	Budget.Reserve ─► a row in calls ─► (the call) ─► Ledger.Settle ─► usage
//	                        └───── its worker dies ─► SettleLost ────► usage, in full
//
// Budgets are exact, yet workers seldom wait for each other. While the fleet is far from
// its limits, they reserve side by side (admit.go), and they add what was spent to
// different rows (save.go).
//
// Locks are taken in this order: banks' rows, the fleet's lock, the locks of tenants' and
// banks' limits, the rows of the ledger. The fleet's lock also guards the providers' rows.
package ledger

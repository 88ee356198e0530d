// Package settings changes what operators have set for the fleet, a tenant or a bank, and
// what workers' environments have set for the fleet.
//
// No worker keeps a copy. Each transaction reads its banks' settings along with their
// operations, so a change is in force everywhere once it is committed. This package then
// only has to wake the work that the old value was holding.
//
// The two sources are stored apart, so a worker that starts can't undo an operator's change.
package settings

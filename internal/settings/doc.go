// Package settings reads and changes live settings on behalf of a caller, for the API and
// the dashboard alike. The route has already admitted the caller to the scope. This package
// adds the rules that depend on the setting:
//
//   - A key can't change the limits of its own level, so it can't raise its own budget.
//   - A key can't give a bank more than the operator gives every bank.
//   - A key is not shown the fleet's budget, its limit on calls or its instructions.
//
// What makes a value valid is in [policy.Settings.Check].
package settings

package persistence

import (
	"context"
	"time"

	"github.com/retaind/retaind/persistence/internal/settings"
	"github.com/retaind/retaind/policy"
)

// Settings returns what operators have set for a bank, or else a tenant, or else the
// fleet, along with the levels above it.
func (w *Writer) Settings(ctx context.Context, tenant, bank string) (policy.Levels, error) {
	return settings.Read(ctx, w.db, settings.Scope{Tenant: tenant, Bank: bank})
}

// ChangeSettings applies edit to the own settings of a bank, or else a tenant, or else the
// fleet. Every worker obeys them from its next transaction on.
func (w *Writer) ChangeSettings(ctx context.Context, tenant, bank string, edit func(*policy.Settings)) ([]Request, error) {
	return toPublish(settings.Change(ctx, w.db, settings.Scope{Tenant: tenant, Bank: bank}, edit))
}

// An Environment is what a worker's configuration sets for the whole fleet. Nil is unset.
// An operator's settings for the fleet come before its limits.
type Environment struct {
	DailyTokens, BankDailyTokens           *int64
	MaxInFlight                            *int
	KeepRejected, KeepOutcomes, KeepLedger *time.Duration
}

// Environment returns the latest value that any worker has set for each field. The limits
// are never nil.
func (w *Writer) Environment(ctx context.Context) (Environment, error) {
	e, err := settings.ReadEnvironment(ctx, w.db)
	return Environment(e), err
}

// SetEnvironment stores the fields that e sets, and returns the values from before. If a
// limit has changed, it releases the work that the old one held.
func (w *Writer) SetEnvironment(ctx context.Context, e Environment) (Environment, []Request, error) {
	was, inner, err := settings.SetEnvironment(ctx, w.db, settings.Environment(e))
	requests, err := toPublish(inner, err)
	return Environment(was), requests, err
}

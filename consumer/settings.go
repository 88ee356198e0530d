package consumer

import (
	"cmp"
	"context"
	"fmt"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

// InForce is all that decides the settings of a bank, a tenant or the fleet.
type InForce struct {
	policy.Levels
	// Environment is the fleet's, and Batching this worker's. They apply where no level does.
	Environment persistence.Environment
	Batching    policy.Batching
}

// Settings returns the settings of a bank, or else a tenant, or else the fleet.
func (w *Worker) Settings(ctx context.Context, tenant, bank string) (InForce, error) {
	levels, err := w.writer.Settings(ctx, tenant, bank)
	if err != nil {
		return InForce{}, err
	}
	environment, err := w.writer.Environment(ctx)
	return InForce{Levels: levels, Environment: environment, Batching: w.config.Rules.Batching}, err
}

// ChangeSettings applies edit to the own settings of a bank, or else a tenant, or else the
// fleet. They outlast restarts, and work that the old ones held goes on at once. If the
// result fails [policy.Settings.Check], nothing changes.
func (w *Worker) ChangeSettings(ctx context.Context, tenant, bank string, edit func(*policy.Settings)) error {
	if err := memory.CheckBank(bank); bank != "" && err != nil {
		return err
	}
	if err := memory.CheckTenant(tenant); tenant != "" && err != nil {
		return err
	}
	requests, err := w.writer.ChangeSettings(ctx, tenant, bank, edit)
	w.request(ctx, requests)
	w.recheck()
	return err
}

// joinFleet stores what this worker's configuration sets for the fleet, and logs each change.
func (w *Worker) joinFleet(ctx context.Context) error {
	e := w.config.Environment
	was, requests, err := w.writer.SetEnvironment(ctx, e)
	w.request(ctx, requests)
	if err != nil {
		return err
	}
	keep := retentionOf(was)
	logChange(w, "RETAIND_DAILY_TOKENS", *was.DailyTokens, e.DailyTokens)
	logChange(w, "RETAIND_BANK_DAILY_TOKENS", *was.BankDailyTokens, e.BankDailyTokens)
	logChange(w, "RETAIND_LLM_MAX_IN_FLIGHT", *was.MaxInFlight, e.MaxInFlight)
	logChange(w, "RETAIND_KEEP_REJECTED", keep.Rejections, e.KeepRejected)
	logChange(w, "RETAIND_KEEP_OUTCOMES", keep.Outcomes, e.KeepOutcomes)
	logChange(w, "RETAIND_KEEP_LEDGER", keep.Ledger, e.KeepLedger)
	return nil
}

func logChange[T comparable](w *Worker, setting string, old T, given *T) {
	if given != nil && *given != old {
		w.log.Warn().Str("setting", setting).Str("old", fmt.Sprint(old)).Str("new", fmt.Sprint(*given)).
			Msg("this worker's environment changes a value for the whole fleet")
	}
}

// retentionOf fills in the defaults for what no worker has set.
func retentionOf(e persistence.Environment) persistence.Retention {
	return persistence.Retention{
		Rejections: *cmp.Or(e.KeepRejected, new(30*day)), Outcomes: *cmp.Or(e.KeepOutcomes, new(7*day)), Ledger: *cmp.Or(e.KeepLedger, new(90*day)),
	}
}

package queue

import (
	"context"
	"slices"

	"github.com/retaind/retaind/policy"
)

// WakeBanks makes all the work of a tenant's banks, or of one bank, due now. An empty
// name selects any. It returns how many operations there are.
func (db *DB) WakeBanks(ctx context.Context, tenant, bank string) (int, []Request, error) {
	woken := 0
	requests, err := db.EachBank(ctx, func(t *Tx, banks []string) error {
		t.renewAllowances(banks)
		var all []Request
		for request, op := range t.Operations {
			t.Wake(request)
			op.Flush(t.Now)
			all = append(all, request)
		}
		t.makeDue(all)
		woken += len(all)
		return nil
	}, `SELECT bank FROM (SELECT bank FROM operations UNION SELECT bank FROM waste) b
		WHERE $1 IN ('', tenant_of(bank)) AND $2 IN ('', bank)`, tenant, bank)
	return woken, requests, err
}

func (t *Tx) renewAllowances(banks []string) { t.Exec(`DELETE FROM waste WHERE bank = ANY($1)`, banks) }

// WakeAfterOutage ends every wait that the provider of the given kinds may have caused.
func (db *DB) WakeAfterOutage(ctx context.Context, kinds []policy.Kind) ([]Request, error) {
	return db.EachBank(ctx, func(t *Tx, banks []string) error {
		t.renewAllowances(banks) // the calls that met the outage first were counted as waste
		var waiting []Request
		for request, op := range t.Operations {
			if !slices.Contains(kinds, request.Kind) || op.Failed {
				continue
			}
			waiting = append(waiting, request)
			if op.NotBefore.After(t.Now) || op.LeaseUntil.After(t.Now) { // the rest have a message in the queue
				t.Wake(request)
			}
		}
		t.makeDue(waiting)
		return nil
	}, `SELECT DISTINCT bank FROM operations WHERE kind = ANY($1) AND (batch_until IS NULL OR not_before > now())`, kinds)
}

// WakeOverBudget wakes the operations that a budget has held, and those that are
// running, since one of them may just have been refused.
func (db *DB) WakeOverBudget(ctx context.Context) ([]Request, error) {
	return db.EachBank(ctx, func(t *Tx, _ []string) error {
		for request, op := range t.Operations {
			if op.Cause == policy.OverBudget || op.Fence != 0 {
				t.Wake(request)
			}
		}
		return nil
	}, `SELECT DISTINCT bank FROM operations WHERE cause = $1 OR fence <> 0`, policy.OverBudget)
}

// RequestAgain asks for every operation that should have a message, and cuts no wait short.
// After Postgres has gone back in time, its rows name messages that have long been acked.
func (db *DB) RequestAgain(ctx context.Context) ([]Request, error) {
	return db.EachBank(ctx, func(t *Tx, _ []string) error {
		for request, op := range t.Operations {
			if slices.Contains(policy.Kinds(), request.Kind) && !op.Failed && op.BatchUntil.IsZero() {
				op.Owner = ""
				t.requests = append(t.requests, request)
			}
		}
		return nil
	}, `SELECT DISTINCT bank FROM operations WHERE NOT failed AND batch_until IS NULL`)
}

// Sweep wakes the operations of the given kinds whose messages are presumed lost.
// It leaves the banks that are locked for the next sweep.
func (db *DB) Sweep(ctx context.Context, kinds []policy.Kind) ([]Request, error) {
	return db.EachBank(ctx, func(t *Tx, _ []string) error {
		for request, op := range t.Operations {
			if slices.Contains(kinds, request.Kind) && !op.SweepAt.IsZero() && op.SweepAt.Before(t.Now) {
				op.Sweeps++
				t.Wake(request)
			}
		}
		return nil
	}, unlocked(`ARRAY(SELECT DISTINCT bank FROM active_operations WHERE sweep_at < now() AND kind = ANY($1) LIMIT 10000)`), kinds)
}

package consumer

import (
	"context"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
)

// ForgetTenant is [Worker.ForgetBank] for every bank of a tenant, including those whose
// first event is published and not yet stored. The tenant's keys, settings and usage
// stay. After an error, call it again to finish.
func (w *Worker) ForgetTenant(ctx context.Context, tenant string) (persistence.Forgotten, error) {
	if err := memory.CheckTenant(tenant); err != nil {
		return persistence.Forgotten{}, err
	}
	cutoff, err := w.broker.now(ctx)
	if err != nil {
		return persistence.Forgotten{}, err
	}
	gone, requests, err := w.writer.ForgetTenant(ctx, tenant, cutoff)
	w.request(ctx, requests)
	w.committed.send()
	return gone, err
}

// WakeWithin runs the parked and failed operations of a tenant's banks, or of one bank,
// and returns how many there are. An empty name selects any. Unlike [Worker.Wake], it
// neither ends a throttle nor probes the provider, so it is safe to offer to a tenant.
func (w *Worker) WakeWithin(ctx context.Context, tenant, bank string) (int, error) {
	woken, requests, err := w.writer.WakeWithin(ctx, tenant, bank)
	w.request(ctx, requests)
	return woken, err
}

package persistence

import (
	"context"
	"time"

	"github.com/retaind/retaind/persistence/internal/erase"
)

// ForgetTenant is [Writer.Forget] for every bank of a tenant, including those that have
// stored nothing yet. After an error, some may be forgotten and some not.
func (w *Writer) ForgetTenant(ctx context.Context, tenant string, published time.Time) (Forgotten, []Request, error) {
	gone, inner, err := erase.ForgetTenant(ctx, w.db, tenant, published)
	requests, err := toPublish(inner, err)
	return Forgotten(gone), requests, err
}

// WakeWithin is [Writer.Wake] for a tenant's banks, or for one bank. It leaves the
// throttle and the breaker alone, which all tenants share.
func (w *Writer) WakeWithin(ctx context.Context, tenant, bank string) (int, []Request, error) {
	woken, inner, err := w.db.WakeBanks(ctx, tenant, bank)
	requests, err := toPublish(inner, err)
	return woken, requests, err
}

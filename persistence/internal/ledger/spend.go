package ledger

import (
	"context"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/policy"
)

// Spend reserves, makes and settles a call that belongs to no round. The breaker does not
// hear of its result, since its input and its timeout are the caller's choice.
func Spend(ctx context.Context, db *queue.DB, bank string, kind policy.Kind, most memory.Usage, timeout time.Duration,
	call func() (memory.Usage, policy.Class),
) (policy.Admission, error) {
	var reservation *Reservation
	answer := policy.Held
	_, err := db.Change(ctx, pg.Keyed, nil, func(t *queue.Tx) error {
		t.LoadSettings([]string{bank})
		b := OpenBudget(t, []string{bank})
		if err := t.Flush(ctx); err != nil || !b.Fleet.Ready() {
			return err
		}
		if reservation, answer = b.Reserve(bank, string(kind), 0, most, false); reservation != nil {
			reservation.ExpiresAt = t.Now.Add(timeout + t.Rules.Policy.Lease)
		}
		b.Save()
		return nil
	})
	if err != nil || reservation == nil {
		return answer, err
	}

	used, result := call()
	// A caller that has left has still spent the tokens.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	_, err = db.Change(ctx, pg.Keyed, nil, func(t *queue.Tx) error {
		Open(t).Settle(Settlement{reservation, result, used})
		return t.Flush(ctx)
	})
	return answer, err
}

package ledger

import (
	"context"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/policy"
)

// Spent is what became of a call that belongs to no round.
type Spent struct {
	Admission policy.Admission
	// Fleet is as the admission saw it.
	Fleet policy.Fleet
	// MadeRoom is set if the call may have crowded out an operation.
	MadeRoom bool
}

// Spend reserves, makes and settles a call that belongs to no round. The breaker does not
// hear of an embedding's result, since a search allows it much less time than a round does.
func Spend(ctx context.Context, db *queue.DB, bank string, kind policy.Kind, most memory.Usage, timeout time.Duration,
	call func() (memory.Usage, policy.Failure),
) (Spent, error) {
	var reservation *Reservation
	var spent Spent
	err := Admit(ctx, db, Demand{Mode: pg.Keyed, Banks: []string{bank}, Tokens: most.Total()}, func(t *queue.Tx, b *Budget) error {
		reservation, spent = nil, Spent{Admission: policy.Held, Fleet: b.Fleet}
		if !b.Fleet.Ready() {
			return nil
		}
		if reservation, spent.Admission = b.Reserve(bank, string(kind), 0, most, false); reservation != nil {
			reservation.ExpiresAt = t.Now.Add(timeout + t.Rules.Policy.Lease)
			spent.MadeRoom = kind != policy.Embed && t.Levels(bank).MayCrowd()
		}
		return nil
	})
	if err != nil || reservation == nil {
		return spent, err
	}

	used, result := call()
	// A caller that has left has still spent the tokens.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), max(timeout, settleTimeout))
	defer cancel()
	_, err = db.Change(ctx, pg.Keyed, nil, func(t *queue.Tx) error {
		if kind != policy.Embed {
			var fleet policy.Fleet
			ReadFleet(t, &fleet, result.Class != policy.OK)
			if err := t.Flush(ctx); err != nil {
				return err
			}
			Observe(t, &fleet, []policy.Failure{result})
		}
		Open(t).Settle(Settlement{reservation, result.Class, used})
		return t.Flush(ctx)
	})
	return spent, err
}

// settleTimeout is the least time that Postgres gets to record a call.
const settleTimeout = 5 * time.Second

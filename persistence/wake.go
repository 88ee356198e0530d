package persistence

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/retaind/retaind/policy"
)

// banksAtOnce bounds the locks that a fleet-wide change holds at a time.
const banksAtOnce = 200

// eachBank runs do for the banks that the query lists, some at a time, under
// their locks and with their operations loaded. Beside an error it returns the
// requests of the transactions that did commit.
func (w *Writer) eachBank(ctx context.Context, do func(t *tx, banks []string) error, query string, args ...any) ([]Request, error) {
	rows, _ := w.store.pool.Query(ctx, query, args...) // CollectRows reports the error
	all, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return nil, err
	}
	var requests []Request
	for banks := range slices.Chunk(all, banksAtOnce) {
		more, err := w.change(ctx, bulk, banks, func(t *tx) error {
			if err := t.flush(ctx); err != nil {
				return err
			}
			return do(t, banks)
		})
		if requests = append(requests, more...); err != nil {
			return requests, err
		}
	}
	return requests, nil
}

// hasten makes the operations' tasks due now.
func (t *tx) hasten(requests []Request) {
	execRows(t, requests, `UPDATE tasks t SET not_before = now() FROM unnest($1::text[], $2::text[]) r (kind, bank)
		WHERE t.bank = r.bank AND t.kind = r.kind AND t.gave_up_at IS NULL AND t.not_before > now()`)
}

// Wake makes all the work of a bank due now, or that of every bank if none is
// named. It also ends a throttle, and makes an open breaker's probe due. It
// returns how many operations there are.
func (w *Writer) Wake(ctx context.Context, bank string) (int, []Request, error) {
	if _, err := w.store.pool.Exec(ctx, `UPDATE fleet SET next_probe = now(), throttled_until = NULL
		WHERE breaker = 'open' OR throttled_until > now()`); err != nil {
		return 0, nil, err
	}
	woken := 0
	requests, err := w.eachBank(ctx, func(t *tx, _ []string) error {
		var all []Request
		for request := range t.ops {
			t.wake(request)
			all = append(all, request)
		}
		t.hasten(all)
		woken += len(all)
		return nil
	}, `SELECT DISTINCT bank FROM operations WHERE $1 IN ('', bank)`, bank)
	return woken, requests, err
}

// wakeAfterOutage ends every wait that the model may have caused.
func (w *Writer) wakeAfterOutage(ctx context.Context) ([]Request, error) {
	return w.eachBank(ctx, func(t *tx, _ []string) error {
		var waiting []Request
		for request, op := range t.ops {
			if !request.Kind.UsesModel() || op.Failed {
				continue
			}
			waiting = append(waiting, request)
			if op.NotBefore.After(t.now) || op.LeaseUntil.After(t.now) { // the rest have a message in the queue
				t.wake(request)
			}
		}
		t.hasten(waiting)
		return nil
	}, `SELECT DISTINCT bank FROM operations`)
}

// Sweep settles the calls of dead workers, and wakes the operations of the given
// kinds whose messages are presumed lost.
func (w *Writer) Sweep(ctx context.Context, kinds []policy.Kind) ([]Request, error) {
	if _, err := w.change(ctx, keyed, nil, func(t *tx) error {
		t.openLedger().settleLost(t)
		return t.flush(ctx)
	}); err != nil {
		return nil, err
	}
	return w.eachBank(ctx, func(t *tx, _ []string) error {
		for request, op := range t.ops {
			if slices.Contains(kinds, request.Kind) && !op.sweepAt.IsZero() && op.sweepAt.Before(t.now) {
				op.Sweeps++
				t.wake(request)
			}
		}
		return nil
	}, `SELECT DISTINCT bank FROM operations WHERE sweep_at < now() AND kind = ANY($1) LIMIT 10000`, kinds)
}

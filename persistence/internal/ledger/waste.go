package ledger

import (
	"time"

	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/policy"
)

// Wasted is what some banks have wasted today. It is guarded by their locks.
type Wasted struct {
	t *queue.Tx
	// rows count each operation's own tokens, and tokens those of each bank.
	rows   map[queue.Request]policy.Waste
	tokens map[string]int64
}

type wasteRow struct {
	queue.Request
	policy.Waste
}

// ReadWaste returns the banks' waste, which is ready after the next flush.
func ReadWaste(t *queue.Tx, banks []string) *Wasted {
	w := &Wasted{t: t, rows: map[queue.Request]policy.Waste{}, tokens: map[string]int64{}}
	pg.Each(t.Tx, func(r wasteRow) {
		w.rows[r.Request] = r.Waste
		w.tokens[r.Bank] += r.Tokens
	}, `SELECT bank, kind, tokens, through, calls, retry_at, new_at FROM waste
		WHERE bank = ANY($1) AND day = (now() AT TIME ZONE 'UTC')::date`, banks)
	return w
}

// Of returns the waste as an operation sees it.
func (w *Wasted) Of(request queue.Request) policy.Waste {
	waste := w.rows[request]
	waste.Tokens = w.tokens[request.Bank]
	return waste
}

// Add stores what a round has wasted, on tasks that were added by the given time.
func (w *Wasted) Add(request queue.Request, tokens int64, added time.Time) {
	waste := w.Of(request)
	w.t.Rules.Policy.AddWaste(&waste, tokens, added, w.t.Now)
	w.tokens[request.Bank], waste.Tokens = waste.Tokens, w.rows[request].Tokens+tokens
	w.rows[request] = waste
	pg.Write(w.t.Tx, []wasteRow{{request, waste}}, `INSERT INTO waste (bank, kind, day, tokens, through, calls, retry_at, new_at)
		SELECT bank, kind, (now() AT TIME ZONE 'UTC')::date, tokens, through, calls, retry_at, new_at FROM {rows}
		ON CONFLICT (bank, kind) DO UPDATE SET day = excluded.day, tokens = excluded.tokens, through = excluded.through,
			calls = excluded.calls, retry_at = excluded.retry_at, new_at = excluded.new_at`)
}

// HeldUntil returns when those of the operations that are over their allowance may make
// their next call. The result is filled by the next flush.
func (w *Wasted) HeldUntil(requests []queue.Request) map[queue.Request]time.Time {
	until := map[queue.Request]time.Time{}
	for _, request := range requests {
		if waste := w.Of(request); w.t.Rules.Policy.OverAllowance(waste) && waste.RetryAt.After(w.t.Now) {
			pg.Each(w.t.Tx, func(r struct{ Exists bool }) { until[request] = waste.HeldUntil(r.Exists) },
				`SELECT EXISTS (SELECT FROM tasks WHERE bank = $1 AND kind = $2 AND gave_up_at IS NULL AND not_before <= $3 AND created_at > $4)`,
				request.Bank, request.Kind, w.t.Now, waste.Through)
		}
	}
	return until
}

package persistence

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/retaind/retaind/persistence/internal/erase"
	"github.com/retaind/retaind/persistence/internal/ledger"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/persistence/internal/round"
	"github.com/retaind/retaind/policy"
)

// Wake makes all the work of a bank due now, or that of every bank if none is
// named. It also grants their allowances for failures again, ends throttles, and makes
// open breakers' probes due. It returns how many operations there are.
func (w *Writer) Wake(ctx context.Context, bank string) (int, []Request, error) {
	if err := ledger.TryNow(ctx, w.db); err != nil {
		return 0, nil, err
	}
	return w.WakeWithin(ctx, "", bank)
}

// Flush ends a bank's waits to batch, through all stages. That includes what was
// published by the given time, on the broker's clock, and is not stored yet.
func (w *Writer) Flush(ctx context.Context, bank string, published time.Time) ([]Request, error) {
	return toPublish(w.db.Flush(ctx, bank, published))
}

// ReleaseBatches wakes the operations that have waited long enough to batch.
func (w *Writer) ReleaseBatches(ctx context.Context) ([]Request, error) {
	return toPublish(w.db.ReleaseBatches(ctx))
}

// NextInTurn returns one queued operation of the given kinds for each of up to limit
// tenants, in order from the given name on, but for those to skip. The banks with no tenant
// count as one. The requests have been published already.
func (w *Writer) NextInTurn(ctx context.Context, kinds []policy.Kind, from string, skip []string, limit int) ([]Request, error) {
	return toPublish(w.db.NextInTurn(ctx, kinds, from, skip, limit))
}

// Sweep settles the calls of dead workers, adds up the fleet's totals, and wakes the
// operations of the given kinds whose messages are presumed lost. A writer without
// [Rules.Embeddings] also renews its note of that; see [Writer.ResumeEmbedding].
func (w *Writer) Sweep(ctx context.Context, kinds []policy.Kind) ([]Request, error) {
	if err := ledger.SettleLost(ctx, w.db); err != nil {
		return nil, err
	}
	if err := errors.Join(w.db.AddUpTotals(ctx), w.noteUnembedded(ctx)); err != nil {
		return nil, err
	}
	return toPublish(w.db.Sweep(ctx, kinds))
}

// A Replay selects tasks that were given up. A zero field selects any.
type Replay struct {
	Tenant string
	Bank   string
	Kind   policy.Kind
	Cause  policy.Class
	// Event is the id of one event of the Bank. With no Bank it selects nothing.
	Event string
	// Since and Until bound the time at which they were given up.
	Since, Until time.Time
	// DryRun only counts them.
	DryRun bool
}

// Replay reopens the selected tasks, each with all its attempts, and counts them by kind.
func (w *Writer) Replay(ctx context.Context, r Replay) (map[policy.Kind]int, []Request, error) {
	counts, inner, err := w.rounds.Replay(ctx, round.Selection(r))
	requests, err := toPublish(inner, err)
	return counts, requests, err
}

// An Unsent is a [memory.Outcome] that is committed and not yet published.
type Unsent struct {
	Bank, Type string
	Body       []byte
	// ForTenant is set if the bank's tenant has been given a key or a setting.
	ForTenant bool
}

// Relay hands up to limit outcomes to publish, and removes them only if that
// succeeds. It returns how many there were. Workers that relay at once get
// different ones.
func (w *Writer) Relay(ctx context.Context, limit int, publish func([]Unsent) error) (int, error) {
	return w.RelaySome(ctx, limit, func(unsent []Unsent) ([]bool, error) {
		err := publish(unsent)
		return slices.Repeat([]bool{err == nil}, len(unsent)), err
	})
}

// RelaySome is [Writer.Relay] for a publisher that may succeed in part. It removes
// the outcomes that publish marks as sent, even beside an error.
func (w *Writer) RelaySome(ctx context.Context, limit int, publish func([]Unsent) (sent []bool, err error)) (int, error) {
	return w.db.Relay(ctx, limit, func(unsent []queue.Unsent) ([]bool, error) {
		return publish(convert(unsent, func(u queue.Unsent) Unsent { return Unsent(u) }))
	})
}

// DropUnsent deletes some of the outcomes that have waited longer than the given time to be
// published, the oldest first, and counts them.
func (w *Writer) DropUnsent(ctx context.Context, waited time.Duration) (int, error) {
	return w.db.DropUnsent(ctx, waited)
}

// Retention says how long records that only tell of the past are kept.
type Retention struct {
	Rejections time.Duration
	// Outcomes is for webhooks that failed.
	Outcomes time.Duration
	// Ledger is for usage by bank, and activity by minute. The fleet's daily
	// totals do not grow with the number of banks, and stay.
	Ledger time.Duration
}

// Expire deletes what is past its retention.
func (w *Writer) Expire(ctx context.Context, keep Retention) error {
	if err := erase.Expire(ctx, w.db, keep.Rejections, keep.Outcomes); err != nil {
		return err
	}
	return ledger.Expire(ctx, w.db, keep.Ledger)
}

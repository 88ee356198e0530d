package queue

import (
	"context"
	"time"

	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/policy"
)

// FlushBank ends the bank's waits to batch. It also records the given time on the
// broker's clock, so that what was published by then and is stored later does not wait.
func (t *Tx) FlushBank(bank string, published time.Time) {
	t.Exec(`INSERT INTO cutoffs AS c (bank, document, flushed) VALUES ($1, '', $2)
		ON CONFLICT (bank, document) DO UPDATE SET flushed = greatest(c.flushed, $2)`, bank, published.UnixNano())
	for _, kind := range policy.Kinds() {
		t.FlushOperation(Request{kind, bank})
	}
}

// FlushOperation keeps an operation from waiting to batch, if it exists.
func (t *Tx) FlushOperation(request Request) {
	if op := t.Operations[request]; op != nil && op.Flush(t.Now) {
		t.requests = append(t.requests, request)
	}
}

// Flush is [Tx.FlushBank] in a transaction of its own.
func (db *DB) Flush(ctx context.Context, bank string, published time.Time) ([]Request, error) {
	return db.Change(ctx, pg.Keyed, []string{bank}, func(t *Tx) error {
		if err := t.Flush(ctx); err != nil {
			return err
		}
		t.FlushBank(bank, published)
		return nil
	})
}

// ReleaseBatches wakes the operations that have waited long enough to batch.
// It leaves the banks that are locked for the next time.
func (db *DB) ReleaseBatches(ctx context.Context) ([]Request, error) {
	return db.EachBank(ctx, func(t *Tx, _ []string) error {
		for request, op := range t.Operations {
			if !op.BatchUntil.IsZero() && !op.BatchUntil.After(t.Now) {
				t.Wake(request)
			}
		}
		return nil
	}, unlocked(`ARRAY(SELECT bank FROM operations WHERE batch_until <= now() ORDER BY batch_until LIMIT 10000)`))
}

// Pending is what an operation has left to do.
type Pending struct {
	Request
	// NextDue is when its first task is due, or zero if it has none.
	NextDue time.Time
	// The Batch and NextRetry are set only where the tasks may wait to batch.
	// NextRetry is when the first task outside the batch is due.
	policy.Batch
	NextRetry time.Time
}

// ReadPending reports on the next flush what the operations have left to do. It
// leaves out those that have no pending task.
func (t *Tx) ReadPending(requests []Request, found func(Pending)) {
	if len(requests) == 0 {
		return
	}
	type want struct {
		Request
		Size int
	}
	wants := make([]want, len(requests))
	for i, request := range requests {
		wants[i].Request = request
		if op, batching := t.Operations[request], t.Batching(request.Bank); op != nil && batching.Applies(&op.Operation) {
			wants[i].Size = batching.Size
		}
	}
	const pending = `FROM tasks WHERE bank = u.bank AND kind = u.kind AND gave_up_at IS NULL`
	sql, args := pg.Rows(wants, `SELECT u.kind, u.bank, first.not_before AS next_due, first.not_before AS oldest, batch.*,
			CASE WHEN u.size > 0 THEN (SELECT not_before `+pending+` AND not_before > $1 ORDER BY not_before LIMIT 1) END AS next_retry
		FROM {rows},
		LATERAL (SELECT not_before `+pending+` ORDER BY not_before LIMIT 1) first,
		LATERAL (SELECT count(*) AS tasks, bool_or(cause <> '' OR max_batch <> 0) IS TRUE AS tried
			FROM (SELECT cause, max_batch `+pending+` AND not_before <= $1 ORDER BY not_before LIMIT u.size) due) batch`, t.Now)
	pg.Each(t.Tx, found, sql, args...)
}

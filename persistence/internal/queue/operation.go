package queue

import (
	"time"

	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/policy"
)

// An Operation is a row of that table, as a transaction is changing it.
type Operation struct {
	policy.Operation
	Bank    string
	SweepAt time.Time
	// Erased is set if some of the bank has been erased since its round loaded its tasks.
	Erased bool
	// Done deletes the row.
	Done bool

	// stored is what the table holds, which is zero if it has no such row.
	stored policy.Operation
}

func (t *Tx) loadOperations(banks []string) {
	pg.Each(t.Tx, func(op Operation) {
		op.stored = op.Operation
		t.Operations[Request{op.Kind, op.Bank}] = &op
	}, `SELECT bank, kind, owner, fence, lease_until, retries, not_before, woken, failed, cause, last_error, sweeps, sweep_at,
			batch_until, batched, flushed, erased_in = fence AS erased
		FROM operations WHERE bank = ANY($1)`, banks)
}

// Create adds an operation that has no row.
func (t *Tx) Create(request Request) *Operation {
	op := &Operation{Operation: policy.Operation{Kind: request.Kind}, Bank: request.Bank}
	t.Operations[request] = op
	return op
}

// Schedule records that an operation has gained a task. It creates the operation if
// need be, and asks for a request unless one is on its way or the task waits to batch.
func (t *Tx) Schedule(kind policy.Kind, bank string) {
	request := Request{kind, bank}
	op := t.Operations[request]
	created := op == nil || op.Done
	if created {
		op = t.Create(request)
	}
	batching := t.Batching(bank)
	if batching.Applies(&op.Operation) {
		for _, kind := range policy.Kinds() {
			if other := t.Operations[Request{kind, bank}]; other != nil {
				op.Follow(&other.Operation)
			}
		}
	}
	if batching.Add(&op.Operation, created, t.Now) {
		t.requests = append(t.requests, request)
	}
}

// Wake makes an operation due now, if it exists.
func (t *Tx) Wake(request Request) {
	if op := t.Operations[request]; op != nil && op.Wake(t.Now) {
		t.requests = append(t.requests, request)
	}
}

// MarkErased tells the bank's running rounds that some of what they have loaded
// may be gone, so that they check before they send it to the model.
func (t *Tx) MarkErased(bank string) {
	t.Exec(`UPDATE operations SET erased_in = fence WHERE bank = $1 AND fence <> 0`, bank)
}

// saveOperations writes back the operations that changed, and no others, so
// those of kinds that a later release adds are left alone.
func (t *Tx) saveOperations() {
	var doneBanks, doneKinds []string
	var changed []Operation
	for _, op := range t.Operations {
		switch {
		case op.Done:
			doneBanks, doneKinds = append(doneBanks, op.Bank), append(doneKinds, string(op.Kind))
		case op.Operation != op.stored:
			op.SweepAt = t.Rules.Policy.SweepAt(op.Operation, t.Now)
			changed = append(changed, *op)
		}
	}
	if len(doneBanks) > 0 {
		t.Exec(`DELETE FROM operations WHERE bank = ANY($1)
			AND ((bank, kind) IN (SELECT * FROM unnest($1::text[], $2::text[]))) IS TRUE`, doneBanks, doneKinds)
	}
	const columns = `bank, kind, owner, fence, retries, sweeps, lease_until, not_before, sweep_at, woken, failed, cause, last_error,
		batch_until, batched, flushed`
	pg.Write(t.Tx, changed, `INSERT INTO operations (`+columns+`) SELECT `+columns+` FROM {rows}
		ON CONFLICT (bank, kind) DO UPDATE SET owner = excluded.owner, fence = excluded.fence, retries = excluded.retries,
			sweeps = excluded.sweeps, lease_until = excluded.lease_until, not_before = excluded.not_before,
			sweep_at = excluded.sweep_at, woken = excluded.woken, failed = excluded.failed, cause = excluded.cause,
			last_error = excluded.last_error, batch_until = excluded.batch_until, batched = excluded.batched,
			flushed = excluded.flushed, updated_at = now()`)
}

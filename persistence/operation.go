package persistence

import (
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/retaind/retaind/policy"
)

// An operation is a row of that table, as a transaction is changing it.
type operation struct {
	policy.Operation
	// stored is what the table holds, which is zero if it has no such row.
	stored  policy.Operation
	sweepAt time.Time
	done    bool
	// erased is set if some of the bank has been erased since its round loaded its tasks.
	erased bool
}

func (t *tx) loadOperations(banks []string) {
	t.each(func(rows pgx.Rows) error {
		var bank string
		op := new(operation)
		err := rows.Scan(&bank, (*string)(&op.Kind), &op.Owner, &op.Fence, (*orZero)(&op.LeaseUntil), &op.Retries,
			(*orZero)(&op.NotBefore), &op.Woken, &op.Failed, &op.Cause, &op.LastError, &op.Sweeps, (*orZero)(&op.sweepAt), &op.erased)
		op.stored = op.Operation
		t.ops[Request{op.Kind, bank}] = op
		return err
	}, `SELECT bank, kind, owner, fence, lease_until, retries, not_before, woken, failed, cause, last_error, sweeps, sweep_at,
			erased_in = fence
		FROM operations WHERE bank = ANY($1)`, banks)
}

// held returns the round's operation, or nil if the round has been fenced off.
func (t *tx) held(r *Round) *operation {
	if op := t.ops[r.Request]; op != nil && op.Fence == r.fence {
		return op
	}
	return nil
}

// owe records that a bank has gained a task, and asks for the operation if no
// message is on its way to it.
func (t *tx) owe(kind policy.Kind, bank string) {
	request := Request{kind, bank}
	switch op := t.ops[request]; {
	case op == nil || op.done:
		t.create(request)
	case !op.Owe(t.now):
		return
	}
	t.requests = append(t.requests, request)
}

func (t *tx) create(request Request) *operation {
	op := &operation{Operation: policy.Operation{Kind: request.Kind}}
	t.ops[request] = op
	return op
}

func (t *tx) wake(request Request) {
	if op := t.ops[request]; op != nil && op.Wake(t.now) {
		t.requests = append(t.requests, request)
	}
}

// saveOperations writes back the operations that changed, and no others, so
// those of kinds that a later release adds are left alone.
func (t *tx) saveOperations() {
	type key struct{ Bank, Kind string }
	type row struct {
		Bank, Kind, Owner              string
		Fence                          int64
		Retries, Sweeps                int
		LeaseUntil, NotBefore, SweepAt pgtype.Timestamptz
		Woken, Failed                  bool
		Cause, LastError               string
	}
	var done []key
	var changed []row
	for request, op := range t.ops {
		switch {
		case op.done:
			done = append(done, key{request.Bank, string(request.Kind)})
		case op.Operation != op.stored:
			changed = append(changed, row{
				request.Bank, string(request.Kind), op.Owner, op.Fence, op.Retries, op.Sweeps,
				orNull(op.LeaseUntil), orNull(op.NotBefore), orNull(t.rules.Policy.SweepAt(op.Operation, t.now)),
				op.Woken, op.Failed, op.Cause, op.LastError,
			})
		}
	}
	execRows(t, done, `DELETE FROM operations WHERE bank = ANY($1)
		AND ((bank, kind) IN (SELECT * FROM unnest($1::text[], $2::text[]))) IS TRUE`)
	execRows(t, changed, `INSERT INTO operations
			(bank, kind, owner, fence, retries, sweeps, lease_until, not_before, sweep_at, woken, failed, cause, last_error)
		SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::bigint[], $5::int[], $6::int[], $7::timestamptz[],
			$8::timestamptz[], $9::timestamptz[], $10::bool[], $11::bool[], $12::text[], $13::text[])
		ON CONFLICT (bank, kind) DO UPDATE SET owner = excluded.owner, fence = excluded.fence, retries = excluded.retries,
			sweeps = excluded.sweeps, lease_until = excluded.lease_until, not_before = excluded.not_before,
			sweep_at = excluded.sweep_at, woken = excluded.woken, failed = excluded.failed, cause = excluded.cause,
			last_error = excluded.last_error, updated_at = now()`)
}

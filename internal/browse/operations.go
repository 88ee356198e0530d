package browse

import (
	"context"

	"github.com/retaind/retaind/internal/view"
)

// operationState is the state of the row of operations named o.
const operationState = `CASE WHEN o.failed THEN 'failed' WHEN o.lease_until > now() THEN 'running'
	WHEN o.not_before > now() OR o.batch_until > now() AND o.cause = 'crowded' THEN 'waiting'
	WHEN o.batch_until > now() THEN 'batching'
	WHEN o.kind = ANY (@held::text[]) THEN 'held' ELSE 'queued' END`

// selectOperations returns a query for the operations of the filter's banks, and one that counts
// them by state as JSON, from a table of the first one's rows named pending.
//
// Most of a fleet's banks may be waiting to batch. So the fleet's query leaves those operations
// out, and their number is what remains of the total.
func selectOperations(f view.Filter) (operations, byState string) {
	const from = `SELECT bank, kind, cause, failed, lease_until, not_before, batch_until FROM `
	rows, total := from+`active_operations UNION `+from+`operations WHERE batch_until <= now()`, `SELECT sum(operations) FROM totals`
	if ofBank := within(f, "bank"); ofBank != "" {
		rows, total = from+`operations WHERE true`+ofBank, `SELECT count(*) FROM pending`
	}
	return `SELECT bank, kind, cause, ` + operationState + ` AS state FROM (` + rows + `) o`,
		`SELECT json_object_agg(state, n) FROM (
			SELECT state, count(*) AS n FROM pending WHERE state <> 'batching' GROUP BY 1
			UNION ALL SELECT 'batching', (` + total + `) - count(*) FROM pending WHERE state <> 'batching') states`
}

// CountOperations counts operations by state. It filters by Tenant and Bank.
func (r Reader) CountOperations(ctx context.Context, f view.Filter) (map[string]int64, error) {
	operations, byState := selectOperations(f)
	row, err := readView[struct{ Counts map[string]int64 }](ctx, r, newListing("operations",
		`WITH pending AS (`+operations+`) SELECT (`+byState+`) AS counts`, f))
	return row.Counts, err
}

// ListOperations lists operations by bank and kind. It filters by Tenant, Bank, State,
// Kind and Cause.
func (r Reader) ListOperations(ctx context.Context, f view.Filter) (view.List[view.Operation], error) {
	return readPage[view.Operation](ctx, r, "operations", `
		SELECT bank AS bank_id, kind, state, retries, cause, `+operatorText("last_error")+` AS error, updated_at,
			CASE state WHEN 'running' THEN lease_until WHEN 'waiting' THEN not_before WHEN 'batching' THEN batch_until END AS until,
			`+cursorColumn("0", "bank", "kind")+`
		FROM operations o, LATERAL (SELECT `+operationState+` AS state) s
		WHERE (bank, kind) > (@after1, @after2)`+
		within(f, "bank")+
		andIf(f.State != "", "state = @state")+
		andIf(f.Kind != "", "kind = @kind")+
		andIf(f.Cause != "", "cause = @cause")+`
		ORDER BY bank, kind LIMIT @limit`, f)
}

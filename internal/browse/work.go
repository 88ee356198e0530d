package browse

import (
	"context"

	"github.com/retaind/retaind/internal/view"
)

// ListBanks lists the banks that have data or pending work, by name. It filters by State,
// which may also be "gave_up" or "rejected" for banks that have such events.
func (r Reader) ListBanks(ctx context.Context, f view.Filter) (view.List[view.Bank], error) {
	var wanted string
	switch f.State {
	case "":
	case "gave_up":
		wanted = " AND b.bank IN (SELECT bank FROM tasks WHERE gave_up_at IS NOT NULL)"
	case "rejected":
		wanted = " AND b.rejected > 0"
	case "idle":
		wanted = " AND worst.state IS NULL"
	default:
		// Starting from the operations avoids a scan of every idle bank.
		wanted = " AND worst.state = @state AND b.bank IN (SELECT bank FROM operations o WHERE " + operationState + " = @state)"
	}
	return readPage[view.Bank](ctx, r, "banks", `
		SELECT b.bank AS bank_id, coalesce(worst.state, 'idle') AS state, `+countColumns+`, `+cursorColumn("0", "b.bank")+`
		FROM banks b LEFT JOIN LATERAL (
			SELECT `+operationState+` AS state FROM operations o WHERE o.bank = b.bank
			ORDER BY array_position('{failed,waiting,running,queued,batching}', `+operationState+`) LIMIT 1
		) worst ON true
		WHERE b.bank > @after1 AND (b.pending + b.ingested + b.duplicate + b.rejected + b.facts + b.observations > 0
			OR worst.state IS NOT NULL OR EXISTS (SELECT FROM mental_models m WHERE m.bank = b.bank))`+wanted+`
		ORDER BY b.bank LIMIT @limit`, f)
}

// ListOperations lists operations by bank and kind. It filters by Bank, State,
// Kind and Cause.
func (r Reader) ListOperations(ctx context.Context, f view.Filter) (view.List[view.Operation], error) {
	return readPage[view.Operation](ctx, r, "operations", `
		SELECT bank AS bank_id, kind, state, retries, cause, last_error AS error, updated_at,
			CASE state WHEN 'running' THEN lease_until WHEN 'waiting' THEN not_before WHEN 'batching' THEN batch_until END AS until,
			`+cursorColumn("0", "bank", "kind")+`
		FROM operations o, LATERAL (SELECT `+operationState+` AS state) s
		WHERE (bank, kind) > (@after1, @after2)`+
		andIf(f.Bank != "", "bank = @bank")+
		andIf(f.State != "", "state = @state")+
		andIf(f.Kind != "", "kind = @kind")+
		andIf(f.Cause != "", "cause = @cause")+`
		ORDER BY bank, kind LIMIT @limit`, f)
}

// ListFailures lists given-up work of every kind, that of the newest data first.
// It filters by Bank, Kind, Cause, and when it was given up: Since and Until.
func (r Reader) ListFailures(ctx context.Context, f view.Filter) (view.List[view.Failure], error) {
	return readPage[view.Failure](ctx, r, "failures", `
		SELECT bank AS bank_id, kind, cause, error, attempts, replays, gave_up_at AS failed_at,
			coalesce(CASE kind
				WHEN 'extract' THEN (SELECT key FROM chunks c JOIN events e ON e.id = c.event WHERE c.id = t.id)
				WHEN 'refresh' THEN (SELECT name FROM mental_models m WHERE m.id = t.id)
				WHEN 'webhook' THEN payload ->> 'id'
			END, id::text) AS subject, `+cursorColumn("id", "kind")+`
		FROM tasks t WHERE gave_up_at IS NOT NULL`+
		andIf(f.Bank != "", "bank = @bank")+
		andIf(f.Kind != "", "kind = @kind")+
		andIf(f.Cause != "", "cause = @cause")+
		andIf(!f.Since.IsZero(), "gave_up_at >= @since")+
		andIf(!f.Until.IsZero(), "gave_up_at <= @until")+
		andIf(f.After != nil, "(id, kind) < (@after, @after1)")+`
		ORDER BY id DESC, kind DESC LIMIT @limit`, f)
}

// GroupFailures sums up the given-up work of a bank, or of the fleet if bank is
// empty, by kind and cause. The group with the latest failure is first.
func (r Reader) GroupFailures(ctx context.Context, bank string) ([]view.FailureGroup, error) {
	givenUp := "FROM tasks t WHERE gave_up_at IS NOT NULL" + andIf(bank != "", "bank = @bank")
	return readViews[view.FailureGroup](ctx, r, newListing("failures", `
		SELECT g.*, (SELECT error `+givenUp+` AND (t.kind, t.cause, t.gave_up_at) = (g.kind, g.cause, g.failed_at) LIMIT 1)
		FROM (
			SELECT kind, cause, count(*), count(DISTINCT bank) AS banks, max(gave_up_at) AS failed_at `+givenUp+` GROUP BY kind, cause
		) g ORDER BY failed_at DESC, kind, cause`, view.Filter{Bank: bank}))
}

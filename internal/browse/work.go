package browse

import (
	"context"

	"github.com/retaind/retaind/internal/view"
)

// bankExists is true if the row of banks named b has data or pending work. The row
// itself proves nothing, since it outlives forgetting.
const bankExists = `(b.pending + b.ingested + b.duplicate + b.rejected + b.facts + b.observations > 0
	OR EXISTS (SELECT FROM operations o WHERE o.bank = b.bank) OR EXISTS (SELECT FROM mental_models m WHERE m.bank = b.bank))`

// HasBank reports whether a bank has data or pending work.
func (r Reader) HasBank(ctx context.Context, bank string) (bool, error) {
	row, err := readView[struct{ Found bool }](ctx, r, newListing("a bank",
		`SELECT EXISTS (SELECT FROM banks b WHERE b.bank = @bank AND `+bankExists+`) AS found`, view.Filter{Bank: bank}))
	return row.Found, err
}

// ListBanks lists the banks that have data or pending work, by name. It filters by Tenant, Bank,
// by Name, by the Cause of an operation, and by State, which may also be "gave_up" or
// "rejected" for banks that have such events.
func (r Reader) ListBanks(ctx context.Context, f view.Filter) (view.List[view.Bank], error) {
	var wanted string
	switch f.State {
	case "":
	case "gave_up":
		wanted = " AND b.bank IN (SELECT bank FROM failures)"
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
			ORDER BY array_position('{failed,waiting,held,running,queued,batching}', `+operationState+`) LIMIT 1
		) worst ON true
		WHERE b.bank > @after1 AND `+bankExists+wanted+
		within(f, "b.bank")+
		// The column's own collation knows the case of ASCII letters only.
		andIf(f.Name != "", `strpos(lower(b.bank COLLATE "default"), lower(@name)) > 0`)+
		andIf(f.Cause != "", "b.bank IN (SELECT bank FROM operations WHERE cause = @cause)")+`
		ORDER BY b.bank LIMIT @limit`, f)
}

// ListFailures lists given-up work of every kind, that of the newest data first.
// It filters by Tenant, Bank, Kind, Cause, and when it was given up: Since and Until.
func (r Reader) ListFailures(ctx context.Context, f view.Filter) (view.List[view.Failure], error) {
	return readPage[view.Failure](ctx, r, "failures", failures(f), f)
}

// DescribeFailures is [Reader.ListFailures] with each subject's type and text.
func (r Reader) DescribeFailures(ctx context.Context, f view.Filter) (view.List[view.DescribedFailure], error) {
	// A task has the id of its subject, and no two tables share an id.
	return readPage[view.DescribedFailure](ctx, r, "failures", `
		SELECT t.*, s.type, left(s.text, 300) AS text FROM (`+failures(f)+`) t LEFT JOIN LATERAL (
			SELECT 'event' AS type, text FROM chunks WHERE id = t.id
			UNION ALL SELECT 'fact', text FROM facts WHERE id = t.id
			UNION ALL SELECT 'observation', text FROM observations WHERE id = t.id
			UNION ALL SELECT 'mental_model', question FROM mental_models WHERE id = t.id
		) s ON true ORDER BY t.id DESC, t.kind DESC`, f)
}

func failures(f view.Filter) string {
	return `
		SELECT id, bank AS bank_id, kind, cause, ` + operatorText("error") + ` AS error, attempts, replays, gave_up_at AS failed_at,
			coalesce(
				(SELECT key FROM chunks c JOIN events e ON e.id = c.event WHERE c.id = t.id),
				(SELECT name FROM mental_models m WHERE m.id = t.id),
				payload ->> 'id', id::text) AS subject, ` + cursorColumn("id", "kind") + `
		FROM failures t WHERE true` +
		within(f, "bank") +
		andIf(f.Kind != "", "kind = @kind") +
		andIf(f.Cause != "", "cause = @cause") +
		andIf(!f.Since.IsZero(), "gave_up_at >= @since") +
		andIf(!f.Until.IsZero(), "gave_up_at <= @until") +
		andIf(f.After != nil, "(id, kind) < (@after, @after1)") + `
		ORDER BY id DESC, kind DESC LIMIT @limit`
}

// GroupFailures sums up given-up work by kind and cause. It filters by Tenant and Bank.
// The group with the latest failure is first.
func (r Reader) GroupFailures(ctx context.Context, f view.Filter) ([]view.FailureGroup, error) {
	givenUp := "FROM failures t WHERE true" + within(f, "bank")
	return readViews[view.FailureGroup](ctx, r, newListing("failures", `
		SELECT g.*, (SELECT `+operatorText("error")+` AS error `+givenUp+` AND (t.kind, t.cause, t.gave_up_at) = (g.kind, g.cause, g.failed_at) LIMIT 1)
		FROM (
			SELECT kind, cause, count(*), count(DISTINCT bank) AS banks, max(gave_up_at) AS failed_at `+givenUp+` GROUP BY kind, cause
		) g ORDER BY failed_at DESC, kind, cause`, f))
}

package browse

import (
	"cmp"
	"context"
	"time"

	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/policy"
)

// countColumns shapes the counters of the row of banks named b as [view.Counts].
const countColumns = `
	json_build_object('pending', b.pending, 'ingested', b.ingested, 'gave_up', b.gave_up,
		'duplicate', b.duplicate, 'rejected', b.rejected) AS events,
	json_build_object('total', b.facts, 'unconsolidated', b.unconsolidated, 'set_aside', b.set_aside) AS facts,
	b.observations`

// countSums adds up the counters of rows of banks, under their own names.
const countSums = `sum(pending) AS pending, sum(ingested) AS ingested, sum(gave_up) AS gave_up, sum(duplicate) AS duplicate,
	sum(rejected) AS rejected, sum(facts) AS facts, sum(unconsolidated) AS unconsolidated,
	sum(set_aside) AS set_aside, sum(observations) AS observations`

// selectOutbox gives a [view.Outbox].
const selectOutbox = `SELECT json_build_object('outcomes', count(*), 'oldest_seconds', (
	SELECT greatest(extract(epoch FROM now() - (body->>'time')::timestamptz), 0)::numeric(15, 3) FROM outbox ORDER BY id LIMIT 1)) FROM outbox`

// Status is [Reader.StatusOf] one bank, or the fleet if bank is empty.
func (r Reader) Status(ctx context.Context, bank string) (view.Status, error) {
	return r.StatusOf(ctx, view.Scope{Bank: bank})
}

// StatusOf reports on the banks of a scope. An unknown bank or tenant has zeros.
// All counts come from one snapshot, so work that moves to the next stage is never missing
// from both. Backlog is left zero, since only NATS knows it. The fleet's status is read at
// every scrape, so its counts come from the table totals, and not from the banks.
func (r Reader) StatusOf(ctx context.Context, scope view.Scope) (view.Status, error) {
	f := view.FilterOf(scope)
	ofBank := within(f, "bank")
	// A tenant, and any key, is shown the tenant's limits and never the fleet's.
	limitsOf, orFleets := "fleet", func(column string) string { return column }
	if scope.Tenant != "" || forKey(ctx) {
		limitsOf, orFleets = "tenant", func(string) string { return "0" }
	}
	// One bank's budget does not hold its tenant, nor a tenant's the fleet.
	spentBy, outbox, counters := "NULL", selectOutbox, "totals"
	if !scope.IsFleet() {
		outbox, counters = "NULL", "banks WHERE true"+ofBank
		spentBy = `(SELECT min(level) FROM (` + selectSpent(f) + `) spent WHERE @bank <> '' OR level = 'tenant')`
	}
	operations, byState := selectOperations(f)
	type snapshot struct {
		view.Status
		Providers []provider
		// These are levels, or empty.
		PausedBy string `json:"paused_by"`
		SpentBy  string `json:"spent_by"`
	}
	row, err := readView[snapshot](ctx, r, newListing("the status", `
		WITH own AS (SELECT * FROM settings
			WHERE (owner, level) IN (('', 'fleet'), (coalesce(nullif(@tenant, ''), tenant_of(@bank)), 'tenant'), (@bank, 'bank'))),
			pending AS (`+operations+`)
		SELECT @tenant::text AS tenant, @bank::text AS bank_id, now() AS time, `+countColumns+`,
			(SELECT greatest(extract(epoch FROM now() - min(head.created_at)), 0)::numeric(15, 3)
			 FROM pending o, LATERAL (
				SELECT created_at FROM tasks t WHERE t.bank = o.bank AND t.kind = 'extract' AND gave_up_at IS NULL
				ORDER BY not_before, id LIMIT 1) head
			 WHERE o.kind = 'extract' AND state <> 'batching') AS oldest_pending_seconds,
			(`+byState+`) AS operations,
			(SELECT json_build_object('webhooks', count(*) FILTER (WHERE kind = 'webhook'),
				'refreshes', count(*) FILTER (WHERE kind = 'refresh'), 'embeddings', count(*) FILTER (WHERE kind = 'embed'),
				'observations', count(*) FILTER (WHERE kind = 'withheld'))
			 FROM failures WHERE true`+ofBank+`) AS failed,
			(SELECT to_json(model) FROM (
				SELECT live.*, coalesce((SELECT daily_tokens FROM own WHERE level = 'bank'), bank_daily_tokens) AS bank_daily_tokens,
					coalesce((SELECT daily_tokens FROM own WHERE level = '`+limitsOf+`'), `+orFleets("daily_tokens")+`) AS daily_tokens,
					coalesce((SELECT max_in_flight FROM own WHERE level = '`+limitsOf+`'), `+orFleets("max_in_flight")+`) AS max_in_flight,
					(SELECT count(DISTINCT bank) FROM pending WHERE cause = 'over_allowance') AS banks_over_allowance
				FROM fleet, (
					SELECT count(*) AS calls_in_flight, sum(input + output) AS tokens_reserved FROM calls c
					WHERE (expires_at > now() OR EXISTS (
						SELECT FROM operations o WHERE (o.bank, o.kind, o.fence) = (c.bank, c.kind, c.fence) AND lease_until > now()
					))`+ofBank+`) live
			) model) AS model,
			(`+selectProviders+`) AS providers,
			(`+outbox+`) AS outbox,
			(SELECT level FROM own WHERE paused ORDER BY level = 'bank' LIMIT 1) AS paused_by,
			`+spentBy+` AS spent_by,
			(SELECT json_agg(r ORDER BY time DESC) FROM (
				SELECT time, reapplied, lost FROM recoveries WHERE time > now() - interval '1 day' AND @tenant || @bank = '' ORDER BY time DESC LIMIT 10) r
			) AS recoveries,
			(SELECT coalesce(json_agg(line ORDER BY kind, result <> 'ok', result), '[]') FROM (
				SELECT day, @bank::text AS bank_id, kind, result, `+usageSums+` FROM usage
				WHERE day = current_date`+cmp.Or(ofBank, " AND bank = ''")+` GROUP BY day, kind, result) line
			) AS usage
		FROM (SELECT `+countSums+` FROM `+counters+`) b`, f))
	if err != nil {
		return view.Status{}, err
	}
	status := row.Status
	describeProviders(&status.Model, row.Providers)
	switch m := &status.Model; {
	case row.PausedBy != "" && m.State != policy.Paused:
		m.State, m.HeldBy = policy.Paused, row.PausedBy
	case m.State == policy.Paused || m.State == policy.OverBudget:
		m.HeldBy = view.LevelFleet
	case m.Held():
	case row.SpentBy != "":
		m.State, m.HeldBy = policy.OverBudget, row.SpentBy
	case scope.Bank != "" && m.BanksOverAllowance > 0:
		m.State = policy.OverAllowance
	}
	if forKey(ctx) {
		status.Model.LastError, status.Model.LastErrorAt, status.Model.Providers = "", time.Time{}, nil
	}
	for _, line := range status.Usage {
		status.Model.CallsToday += line.Calls
		status.Model.TokensToday += line.InputTokens + line.OutputTokens
		status.Model.CostToday += line.Cost
	}
	return status, nil
}

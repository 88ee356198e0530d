package browse

import (
	"cmp"
	"context"
	"time"

	"github.com/retaind/retaind/internal/view"
)

const usageSums = `sum(calls) AS calls, sum(input) AS input_tokens, sum(output) AS output_tokens, sum(cost) AS cost`

// ListUsage lists the ledger, latest day first. It filters by Tenant, Bank, Kind, and the
// UTC days of Since and Until. A day's lines total all those banks, unless EachBank or
// EachTenant is set. They are by kind and result, unless EachModel is.
func (r Reader) ListUsage(ctx context.Context, f view.Filter) (view.List[view.Usage], error) {
	// Rows with no bank total the fleet.
	tenant, bank, whose := "@tenant::text", "@bank::text", " AND bank <> ''"+within(f, "bank")
	switch {
	case f.EachBank:
		tenant, bank = "tenant_of(bank)", "bank"
	case f.EachTenant:
		tenant, bank = "tenant_of(bank)", "''"
	default:
		whose = cmp.Or(within(f, "bank"), " AND bank = ''")
	}
	lines := `kind, result, '' AS model, ` + usageSums + ` FROM usage WHERE true` + andIf(f.Kind != "", "kind = @kind")
	if f.EachModel {
		lines = `'' AS kind, '' AS result, model, ` + usageSums + `, sum(cached_input) AS cached_input_tokens,
			sum(cache_write) AS cache_write_tokens, sum(reasoning) AS reasoning_tokens FROM model_usage WHERE true`
	}
	const (
		age   = `(date '1970-01-01' - day)`
		owner = `coalesce(nullif(bank_id, ''), tenant) COLLATE "C"`
		what  = `(kind || model) COLLATE "C"`
	)
	return readPage[view.Usage](ctx, r, "the ledger", `
		SELECT *, `+cursorColumn(age, owner, what, "result")+` FROM (
			SELECT day, `+tenant+` AS tenant, `+bank+` AS bank_id, `+lines+whose+
		andIf(!f.Since.IsZero(), "day >= @since::timestamptz::date")+
		andIf(!f.Until.IsZero(), "day <= @until::timestamptz::date")+
		andIf(f.After != nil, age+" >= @after::bigint")+` GROUP BY 1, 2, 3, 4, 5, 6
		) line WHERE true`+
		andIf(f.After != nil, "("+age+", "+owner+", "+what+", result) > (@after::bigint, @after1, @after2, @after3)")+`
		ORDER BY day DESC, `+owner+`, `+what+`, result LIMIT @limit`, f)
}

// Activity returns the fleet's throughput in the last n intervals, oldest first. Each
// lasts the given whole minutes. An idle interval has zeros, and the last one is not over
// yet.
func (r Reader) Activity(ctx context.Context, n, minutes int) ([]view.Activity, error) {
	return readViews[view.Activity](ctx, r, listing{"the activity", `
		SELECT start, sum(extracted) AS events_extracted, sum(consolidated) AS facts_consolidated,
			sum(calls) AS calls, sum(input) AS input_tokens, sum(output) AS output_tokens
		FROM (
			SELECT date_bin(@step::interval, now(), 'epoch') - ago * @step::interval AS start
			FROM generate_series(0, @n::integer - 1) ago
		) stretches LEFT JOIN LATERAL (
			SELECT * FROM activity WHERE minute >= start AND minute < start + @step::interval
		) minutes ON true
		GROUP BY start ORDER BY start`,
		map[string]any{"n": n, "step": time.Duration(minutes) * time.Minute}})
}

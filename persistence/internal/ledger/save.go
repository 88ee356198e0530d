package ledger

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/pg"
)

// stripes is how many rows share each sum of the fleet or of a tenant. A transaction adds
// to one of them, so it seldom waits for another. Readers add them up.
const stripes = 16

// save writes each table in the order of its keys, which is the order of their locks.
func (l *Ledger) save() {
	stripe := rand.IntN(stripes)
	l.saveLines(stripe)
	l.saveModels(stripe)
	if l.total.Calls == 0 && l.Extracted == 0 && l.Consolidated == 0 {
		return
	}
	// Older workers rely on the minute as the key, so a stripe is a microsecond within it.
	l.t.Exec(`INSERT INTO activity AS a (minute, extracted, consolidated, calls, input, output) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (minute) DO UPDATE SET extracted = a.extracted + $2, consolidated = a.consolidated + $3,
			calls = a.calls + $4, input = a.input + $5, output = a.output + $6`,
		l.t.Now.Truncate(time.Minute).Add(time.Duration(stripe)*time.Microsecond),
		l.Extracted, l.Consolidated, l.total.Calls, l.total.Input, l.total.Output)
}

func (l *Ledger) saveLines(stripe int) {
	type line struct {
		lineKey
		amount
		Stripe int
	}
	lines := make([]line, 0, len(l.lines))
	for key, a := range l.lines {
		lines = append(lines, line{key, a, stripe})
	}
	slices.SortFunc(lines, func(a, b line) int {
		return cmp.Or(cmp.Compare(a.Bank, b.Bank), a.Day.Compare(b.Day), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Result, b.Result))
	})
	const (
		columns = `bank, day, kind, result, calls, input, output, cost`
		values  = `bank, (day AT TIME ZONE 'UTC')::date, kind, result, calls, input, output, cost`
		add     = ` DO UPDATE SET calls = t.calls + excluded.calls, input = t.input + excluded.input,
			output = t.output + excluded.output, cost = t.cost + excluded.cost`
	)
	pg.Write(l.t.Tx, lines, `INSERT INTO usage AS t (`+columns+`) SELECT `+values+` FROM {rows} WHERE bank <> ''
		ON CONFLICT (bank, day, kind, result)`+add)
	pg.Write(l.t.Tx, lines, `INSERT INTO fleet_usage AS t (`+columns+`, stripe) SELECT `+values+`, stripe FROM {rows} WHERE bank = ''
		ON CONFLICT (bank, day, kind, result, stripe)`+add)
}

func (l *Ledger) saveModels(stripe int) {
	type model struct {
		modelKey
		amount
		Stripe int
	}
	models := make([]model, 0, len(l.models))
	for key, a := range l.models {
		models = append(models, model{key, a, stripe})
	}
	slices.SortFunc(models, func(a, b model) int {
		return cmp.Or(cmp.Compare(a.Bank, b.Bank), a.Day.Compare(b.Day), cmp.Compare(a.Model, b.Model))
	})
	pg.Write(l.t.Tx, models, `INSERT INTO model_usage AS t (bank, day, model, stripe, calls, input, output, cached_input, cache_write, reasoning, cost)
		SELECT bank, (day AT TIME ZONE 'UTC')::date, model, CASE bank WHEN '' THEN stripe ELSE 0 END,
			calls, input, output, cached_input, cache_write, reasoning, cost FROM {rows}
		ON CONFLICT (bank, day, model, stripe) DO UPDATE SET calls = t.calls + excluded.calls, input = t.input + excluded.input,
			output = t.output + excluded.output, cached_input = t.cached_input + excluded.cached_input,
			cache_write = t.cache_write + excluded.cache_write, reasoning = t.reasoning + excluded.reasoning, cost = t.cost + excluded.cost`)

	if slices.ContainsFunc(models, func(m model) bool { return memory.TenantOf(m.Bank) != "" }) {
		pg.Write(l.t.Tx, models, `INSERT INTO tenant_usage AS t (tenant, day, stripe, tokens)
			SELECT tenant_of(bank) COLLATE "C", (day AT TIME ZONE 'UTC')::date, stripe, sum(input + output) FROM {rows}
			WHERE tenant_of(bank) <> '' GROUP BY 1, 2, 3 ORDER BY 1, 2
			ON CONFLICT (tenant, day, stripe) DO UPDATE SET tokens = t.tokens + excluded.tokens`)
	}
}

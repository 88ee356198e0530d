package settings

import (
	"context"
	"maps"
	"reflect"

	"github.com/retaind/retaind/persistence/internal/journal"
	"github.com/retaind/retaind/persistence/internal/kinds"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/persistence/internal/queue"
	"github.com/retaind/retaind/policy"
)

// A Scope is a bank, or else a tenant, or else the fleet.
type Scope struct{ Tenant, Bank string }

func (s Scope) key() (owner, level string) {
	switch {
	case s.Bank != "":
		return s.Bank, "bank"
	case s.Tenant != "":
		return s.Tenant, "tenant"
	default:
		return "", "fleet"
	}
}

func (s Scope) own(l *policy.Levels) *policy.Settings {
	_, level := s.key()
	return map[string]*policy.Settings{"bank": &l.Bank, "tenant": &l.Tenant, "fleet": &l.Fleet}[level]
}

// covers is the condition that a row's bank is in the scope of the owner $1 and the level $2.
const covers = `($2 = 'fleet' OR $2 = 'tenant' AND of_tenant(bank, $1) OR $2 = 'bank' AND bank = $1)`

// Read returns the settings of a scope and of the levels above it.
func Read(ctx context.Context, db *queue.DB, s Scope) (levels policy.Levels, err error) {
	_, err = db.Change(ctx, pg.Bulk, nil, func(t *queue.Tx) error {
		levels, err = read(ctx, t, s)
		return err
	})
	return levels, err
}

func read(ctx context.Context, t *queue.Tx, s Scope) (policy.Levels, error) {
	bank := s.Bank
	if bank == "" && s.Tenant != "" {
		bank = s.Tenant + "." // any of its banks has its levels
	}
	var paused bool
	t.LoadSettings([]string{bank})
	t.Value(&paused, `SELECT paused FROM fleet`) // where older workers look for it too
	err := t.Flush(ctx)
	levels := t.Levels(bank)
	if s.Bank == "" {
		levels.Bank = policy.Settings{}
	}
	if paused {
		levels.Fleet.Paused = &paused
	}
	return levels, err
}

// Change applies edit to a scope's own settings, and wakes the work that they held.
func Change(ctx context.Context, db *queue.DB, s Scope, edit func(*policy.Settings)) ([]queue.Request, error) {
	owner, level := s.key()
	var was, now policy.Settings
	if _, err := db.Change(ctx, pg.Bulk, nil, func(t *queue.Tx) error {
		// This locks the row, so that two changes of different fields both last.
		t.Exec(`INSERT INTO settings (owner, level) VALUES ($1, $2) ON CONFLICT (owner, level) DO UPDATE SET level = $2`, owner, level)
		levels, err := read(ctx, t, s)
		if err != nil {
			return err
		}
		was, now = *s.own(&levels), *s.own(&levels)
		now.MentalModels = maps.Clone(now.MentalModels)
		edit(&now)
		if err := now.Check(); err != nil {
			return err
		}
		save(t, owner, level, was, now)
		t.Keep(journal.Entry{Settings: &journal.Settings{Tenant: s.Tenant, Bank: s.Bank, Values: now}})
		return nil
	}); err != nil {
		return nil, err
	}

	// What follows is done even if nothing changed, so that repeating a change that was cut short completes it.
	requests, err := db.EachBank(ctx, func(t *queue.Tx, _ []string) error {
		for request, op := range t.Operations {
			t.Reconsider(request, op)
		}
		return nil
	}, `SELECT DISTINCT bank FROM operations WHERE `+covers+` AND (cause = ANY($3) OR fence <> 0 OR $4 AND batch_until IS NOT NULL)`,
		owner, level, []string{policy.OverBudget, policy.Paused, policy.Crowded}, !reflect.DeepEqual(was.BatchWait, now.BatchWait))
	if err != nil || was.MentalModels == nil && now.MentalModels == nil {
		return requests, err
	}
	more, err := db.EachBank(ctx, func(t *queue.Tx, banks []string) error { return kinds.FollowTemplates(ctx, t, banks) },
		`SELECT bank FROM banks b WHERE `+covers+` AND (observations > 0 OR EXISTS (SELECT FROM mental_models WHERE bank = b.bank))`, owner, level)
	return append(requests, more...), err
}

func save(t *queue.Tx, owner, level string, was, now policy.Settings) {
	switch level {
	case "fleet":
		if !reflect.DeepEqual(was.Paused, now.Paused) {
			t.Exec(`UPDATE fleet SET paused = $1::boolean IS TRUE`, now.Paused)
		}
		if !reflect.DeepEqual(was.DailyTokens, now.DailyTokens) {
			t.Exec(`UPDATE fleet SET spent_until = NULL`)
		}
		now.Paused = nil
	case "tenant":
		t.Exec(`INSERT INTO tenants (tenant, enrolled) VALUES ($1, true) ON CONFLICT (tenant) DO UPDATE SET enrolled = true`, owner)
	}
	t.Exec(`UPDATE settings SET daily_tokens = $3, max_in_flight = $4, paused = $5, batch_wait = $6, instructions = $7,
			mental_models = $8, keep_for = $9 WHERE owner = $1 AND level = $2`,
		owner, level, now.DailyTokens, now.MaxInFlight, now.Paused, now.BatchWait, now.Instructions, now.MentalModels, now.KeepFor)
	t.Exec(`DELETE FROM settings WHERE owner = $1 AND level = $2
		AND num_nonnulls(daily_tokens, max_in_flight, paused, batch_wait, instructions, mental_models, keep_for) = 0`, owner, level)
}

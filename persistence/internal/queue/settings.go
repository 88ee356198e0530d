package queue

import (
	"slices"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/pg"
	"github.com/retaind/retaind/policy"
)

type settingsKey struct{ Owner, Level string }

// LoadSettings makes the banks' [Tx.Levels] ready after the next flush. Locking a bank does so too.
func (t *Tx) LoadSettings(banks []string) {
	owners := append([]string{""}, banks...)
	for _, bank := range banks {
		owners = append(owners, memory.TenantOf(bank))
	}
	type row struct {
		settingsKey
		policy.Settings
	}
	pg.Each(t.Tx, func(r row) { t.settings[r.settingsKey] = r.Settings },
		`SELECT owner, level, daily_tokens, max_in_flight, paused, batch_wait, instructions, mental_models, keep_for
		FROM settings WHERE owner = ANY($1)`, slices.Compact(slices.Sorted(slices.Values(owners))))
}

// Levels returns the settings that bear on a bank.
func (t *Tx) Levels(bank string) policy.Levels {
	if len(t.settings) == 0 {
		return policy.Levels{}
	}
	return policy.Levels{
		Fleet: t.settings[settingsKey{"", "fleet"}], Tenant: t.settings[settingsKey{memory.TenantOf(bank), "tenant"}], Bank: t.settings[settingsKey{bank, "bank"}],
	}
}

// Batching is how a bank's new tasks wait for others.
func (t *Tx) Batching(bank string) policy.Batching { return t.Levels(bank).Batching(t.Rules.Batching) }

// Reconsider wakes an operation that its bank's settings may no longer hold, and shortens
// a wait to batch that is longer than they now ask for.
func (t *Tx) Reconsider(request Request, op *Operation) {
	if op.HeldBySettings() || op.Fence != 0 { // a running one may just have been refused
		t.Wake(request)
	} else if latest := t.Now.Add(t.Batching(request.Bank).Wait); op.BatchUntil.After(latest) {
		op.BatchUntil = latest
	}
}

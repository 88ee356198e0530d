package view

import "github.com/retaind/retaind/policy"

// A SpentBudget is that of a tenant or a bank, and holds its work.
type SpentBudget struct {
	Scope
	// Level is [LevelEnvironment] for the budget that every bank has.
	Level string `json:"level"`
}

// Advice says how to get the work going again.
func (b SpentBudget) Advice() string { return budgetAdvice(b.Level) }

func budgetAdvice(level string) string {
	setting := "the " + level + "'s daily_tokens"
	switch level {
	case LevelEnvironment:
		setting = "RETAIND_BANK_DAILY_TOKENS, or give the bank a higher daily_tokens"
	case LevelFleet:
		setting += ", which takes the place of RETAIND_DAILY_TOKENS"
	}
	return "Work is held until midnight UTC, or until you raise " + setting + "."
}

func pauseAdvice(level string) string {
	if level == LevelFleet {
		return "Events are still stored, and no model is called until you resume."
	}
	return "Events are still stored, and no model is called until you clear the " + level + "'s setting paused."
}

// FleetPaused reports whether the whole fleet is paused, and not only a tenant or a bank.
func (m Model) FleetPaused() bool { return m.State == policy.Paused && m.HeldBy == LevelFleet }

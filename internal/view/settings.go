package view

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// The levels that a setting's value can come from, nearest to a bank first.
const (
	LevelBank        = "bank"
	LevelTenant      = "tenant"
	LevelFleet       = "fleet"
	LevelEnvironment = "environment"
	LevelDefault     = "default"
)

// SettingNames returns the names of the live settings, in the order in which they are shown.
func SettingNames() []string {
	return []string{"daily_tokens", "max_in_flight", "paused", "batch_wait", "keep_for", "instructions", "mental_models"}
}

// Settings are those in force for a scope, by name.
type Settings map[string]Setting

// A Setting is a value in force, and the level that it comes from.
type Setting struct {
	// Value is null if the caller may not see it.
	Value json.RawMessage `json:"value"`
	Level string          `json:"level"`
	// Own is what the scope itself sets, if anything. A tighter limit above it may be in force.
	Own json.RawMessage `json:"own,omitempty"`
}

// A SettingsPatch has new values, by name. A null clears a setting.
type SettingsPatch map[string]json.RawMessage

// Level is the level of the scope's own settings.
func (s Scope) Level() string {
	switch {
	case s.Bank != "":
		return LevelBank
	case s.Tenant != "":
		return LevelTenant
	default:
		return LevelFleet
	}
}

// CheckSettingName refuses a name that is not among [SettingNames].
func CheckSettingName(name string) error {
	if !slices.Contains(SettingNames(), name) {
		return fmt.Errorf("unknown setting %.40q: the settings are %s", name, strings.Join(SettingNames(), ", "))
	}
	return nil
}

// SettingFromText turns a value as a person types it into JSON. Text that is no value of
// the setting becomes a string, which the API then refuses with the reason. So does
// "null", as a typed value never clears a setting.
func SettingFromText(name, text string) json.RawMessage {
	if name != "instructions" {
		text = strings.TrimSpace(text)
		if isString := name == "batch_wait" || name == "keep_for"; !isString && text != "null" && json.Valid([]byte(text)) {
			return json.RawMessage(text)
		}
	}
	quoted, _ := json.Marshal(text) // A string always encodes.
	return quoted
}

// SettingText is the inverse of [SettingFromText]. It is empty for null.
func SettingText(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

// Describe writes the named setting's value in force, with special values in words.
func (s Settings) Describe(name string) string {
	switch text := SettingText(s[name].Value); {
	case string(s[name].Value) == "null":
		return "set by the operator"
	case text == "0" && (name == "daily_tokens" || name == "max_in_flight"):
		return "no limit"
	case text == "0s" && name == "keep_for":
		return "for ever"
	case text == "", text == "{}" && name == "mental_models":
		return "none"
	default:
		return text
	}
}

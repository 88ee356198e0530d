package archive

import (
	"time"

	"github.com/retaind/retaind/policy"
)

// selectSettings reads the settings of the owner $1, at a level that follows it.
const selectSettings = `SELECT level, daily_tokens, max_in_flight, extract(epoch FROM batch_wait) AS batch_wait, instructions, mental_models,
	extract(epoch FROM keep_for) AS keep_for, paused FROM settings WHERE owner = $1 AND level = `

var bankSettings = section{
	name:      "settings",
	newRecord: func() record { return &settings{} },
	export:    selectSettings + `'bank'`,
	insert: []string{`INSERT INTO settings AS old (owner, level, daily_tokens, max_in_flight, batch_wait, instructions, mental_models, keep_for, paused)
		SELECT $1, 'bank', daily_tokens, max_in_flight, batch_wait, instructions, mental_models, keep_for, paused FROM ` + staged("settings", "settings") + `
		ON CONFLICT (owner, level) DO UPDATE SET daily_tokens = coalesce(excluded.daily_tokens, old.daily_tokens),
			max_in_flight = coalesce(excluded.max_in_flight, old.max_in_flight), batch_wait = coalesce(excluded.batch_wait, old.batch_wait),
			instructions = coalesce(excluded.instructions, old.instructions), mental_models = coalesce(excluded.mental_models, old.mental_models),
			keep_for = coalesce(excluded.keep_for, old.keep_for), paused = coalesce(excluded.paused, old.paused)`},
}

type settings struct {
	tagged
	Level        string            `json:"level"`
	DailyTokens  *int64            `json:"daily_tokens,omitempty"`
	MaxInFlight  *int              `json:"max_in_flight,omitempty"`
	BatchWait    *duration         `json:"batch_wait,omitempty"`
	Instructions *string           `json:"instructions,omitempty"`
	MentalModels map[string]string `json:"mental_models,omitzero"`
	KeepFor      *duration         `json:"keep_for,omitempty"`
	Paused       *bool             `json:"paused,omitempty"`
}

func (v *settings) stage(s *stager) {
	s.require(v.Level == "bank", `the level of a bank's settings is "bank"`)
	if err := (policy.Settings{
		DailyTokens: v.DailyTokens, MaxInFlight: v.MaxInFlight, Paused: v.Paused, BatchWait: (*time.Duration)(v.BatchWait),
		Instructions: v.Instructions, MentalModels: v.MentalModels, KeepFor: (*time.Duration)(v.KeepFor),
	}).Check(); err != nil {
		s.require(false, err.Error())
	}
	row := columns{
		"key": "", "batch_wait": v.BatchWait.interval(), "instructions": v.Instructions, "mental_models": v.MentalModels, "keep_for": v.KeepFor.interval(),
	}
	limit := func(name string, set bool, value any) {
		if s.limits {
			row[name] = value
		} else if set {
			s.counts.Skipped = append(s.counts.Skipped, name)
		}
	}
	limit("daily_tokens", v.DailyTokens != nil, v.DailyTokens)
	limit("max_in_flight", v.MaxInFlight != nil, v.MaxInFlight)
	limit("paused", v.Paused != nil, v.Paused)
	s.add("settings", row)
}

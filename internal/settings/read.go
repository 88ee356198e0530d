package settings

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/internal/auth"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/policy"
)

// defaultDailyTokens is the fleet's budget in a new database.
const defaultDailyTokens = 20_000_000

// Read returns the settings in force for a scope, as far as the caller may see them.
func Read(ctx context.Context, w *consumer.Worker, caller auth.Caller, scope view.Scope) (view.Settings, error) {
	in, err := w.Settings(ctx, scope.Tenant, scope.Bank)
	if err != nil {
		return nil, err
	}
	tokens := byLevel(in.Levels, func(s policy.Settings) *int64 { return s.DailyTokens })
	calls := byLevel(in.Levels, func(s policy.Settings) *int { return s.MaxInFlight })
	paused := byLevel(in.Levels, func(s policy.Settings) *bool { return s.Paused })
	waits := byLevel(in.Levels, func(s policy.Settings) *duration { return (*duration)(s.BatchWait) })
	keeps := byLevel(in.Levels, func(s policy.Settings) *duration { return (*duration)(s.KeepFor) })
	instructions := byLevel(in.Levels, func(s policy.Settings) *string { return s.Instructions })
	templates := byLevel(in.Levels, func(s policy.Settings) *map[string]string {
		if s.MentalModels == nil {
			return nil
		}
		return &s.MentalModels
	})

	// A limit in the environment applies only where its level sets none.
	if in.Bank.DailyTokens == nil && scope.Bank != "" {
		tokens = append(tokens, fromEnvironment(*in.Environment.BankDailyTokens, 0))
	}
	if caller.KeyID != "" {
		tokens, calls = tokens.without(view.LevelFleet), calls.without(view.LevelFleet)
	}
	if caller.KeyID == "" && in.Fleet.DailyTokens == nil {
		tokens = append(tokens, fromEnvironment(*in.Environment.DailyTokens, defaultDailyTokens))
	}
	if caller.KeyID == "" && in.Fleet.MaxInFlight == nil {
		calls = append(calls, fromEnvironment(*in.Environment.MaxInFlight, 0))
	}

	own := scope.Level()
	all := view.Settings{
		"daily_tokens":  tokens.show(own, 0, tighter),
		"max_in_flight": calls.show(own, 0, tighter),
		"paused":        paused.show(own, false, func(a, b bool) bool { return a && !b }),
		"batch_wait":    append(waits, fromEnvironment(duration(in.Batching.Wait), 0)).show(own, 0, nil),
		"keep_for":      keeps.show(own, 0, nil),
		"instructions":  instructions.show(own, "", nil),
		"mental_models": templates.show(own, map[string]string{}, nil),
	}
	if caller.KeyID != "" && all["instructions"].Level == view.LevelFleet {
		all["instructions"] = view.Setting{Value: encode(nil), Level: view.LevelFleet}
	}
	return all, nil
}

type candidate[T any] struct {
	value T
	level string
}

// candidates are the values that bear on one setting, nearest first.
type candidates[T any] []candidate[T]

func byLevel[T any](l policy.Levels, field func(policy.Settings) *T) (set candidates[T]) {
	for _, c := range []candidate[*T]{{field(l.Bank), view.LevelBank}, {field(l.Tenant), view.LevelTenant}, {field(l.Fleet), view.LevelFleet}} {
		if c.value != nil {
			set = append(set, candidate[T]{*c.value, c.level})
		}
	}
	return set
}

// fromEnvironment can't tell a variable that is unset from one that is set to its default.
func fromEnvironment[T comparable](value, byDefault T) candidate[T] {
	if value == byDefault {
		return candidate[T]{value, view.LevelDefault}
	}
	return candidate[T]{value, view.LevelEnvironment}
}

func (cs candidates[T]) without(level string) candidates[T] {
	return slices.DeleteFunc(cs, func(c candidate[T]) bool { return c.level == level })
}

// show picks the nearest candidate, unless a farther one beats it. beats is nil for a
// setting that is not a limit.
func (cs candidates[T]) show(own string, byDefault T, beats func(a, b T) bool) (s view.Setting) {
	best := candidate[T]{byDefault, view.LevelDefault}
	for i, c := range cs {
		if i == 0 || beats != nil && beats(c.value, best.value) {
			best = c
		}
		if c.level == own {
			s.Own = encode(c.value)
		}
	}
	s.Value, s.Level = encode(best.value), best.level
	return s
}

// tighter compares limits, of which 0 is none.
func tighter[T int | int64](a, b T) bool { return a > 0 && (b == 0 || a < b) }

// encode leaves <, > and & as they are, since the dashboard offers the JSON for editing.
func encode(value any) json.RawMessage {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // Every setting's type encodes.
	return bytes.TrimSpace(encoded.Bytes())
}

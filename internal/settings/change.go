package settings

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/internal/auth"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/policy"
)

// Invalid says what is wrong with a patch.
type Invalid string

func (i Invalid) Error() string { return string(i) }

// Change applies all of a patch to a scope's own settings, or none of it. A refusal is an
// [Invalid] or an [auth.Denied].
func Change(ctx context.Context, w *consumer.Worker, caller auth.Caller, scope view.Scope, patch view.SettingsPatch) error {
	var given policy.Settings
	var edits []func(*policy.Settings)
	for _, name := range slices.Sorted(maps.Keys(patch)) {
		edit, err := parse(name, patch[name])
		if err != nil {
			return err
		}
		if !MayChange(caller, scope, name) {
			return auth.Denied(fmt.Sprintf("a key can't change %s at its own level: ask whoever gave you the key", name))
		}
		edit(&given)
		edits = append(edits, edit)
	}
	if err := given.Check(); err != nil {
		return Invalid(err.Error())
	}
	if caller.KeyID != "" && given.DailyTokens != nil {
		// A bank's budget takes the place of the one for every bank, so it could lift that.
		in, err := w.Settings(ctx, "", "")
		if err != nil {
			return err
		}
		if most := *in.Environment.BankDailyTokens; tighter(most, *given.DailyTokens) {
			return auth.Denied(fmt.Sprintf("a key can give a bank from 1 to %d daily_tokens, which is the operator's limit for every bank", most))
		}
	}
	if len(edits) == 0 {
		return nil
	}
	return w.ChangeSettings(ctx, scope.Tenant, scope.Bank, func(s *policy.Settings) {
		for _, edit := range edits {
			edit(s)
		}
	})
}

// MayChange reports whether a caller may change the named setting of a scope.
func MayChange(caller auth.Caller, scope view.Scope, name string) bool {
	isLimit := name == "daily_tokens" || name == "max_in_flight" || name == "paused"
	return caller.May(auth.Admin, scope) && (!isLimit || caller.KeyID == "" || caller.Scope != scope)
}

// parse returns the edit that gives the named setting a value, or clears it for null.
func parse(name string, value json.RawMessage) (edit func(*policy.Settings), err error) {
	const (
		number = "a whole number, where 0 means no limit"
		span   = `a duration in a string, such as "90s", "5m", "12h" or "30d"`
	)
	switch name {
	case "daily_tokens":
		return setter(name, value, number, func(s *policy.Settings, v *int64) { s.DailyTokens = v })
	case "max_in_flight":
		return setter(name, value, number, func(s *policy.Settings, v *int) { s.MaxInFlight = v })
	case "paused":
		return setter(name, value, "true or false", func(s *policy.Settings, v *bool) { s.Paused = v })
	case "batch_wait":
		return setter(name, value, span, func(s *policy.Settings, v *duration) { s.BatchWait = (*time.Duration)(v) })
	case "keep_for":
		return setter(name, value, span, func(s *policy.Settings, v *duration) { s.KeepFor = (*time.Duration)(v) })
	case "instructions":
		return setter(name, value, "a string", func(s *policy.Settings, v *string) { s.Instructions = v })
	case "mental_models":
		return setter(name, value, `an object such as {"home": "Where do they live?"}, or a list of {"name", "question"}`,
			func(s *policy.Settings, v *templates) {
				if s.MentalModels = nil; v != nil {
					s.MentalModels = *v
				}
			})
	default:
		return nil, Invalid(view.CheckSettingName(name).Error())
	}
}

func setter[T any](name string, value json.RawMessage, form string, set func(*policy.Settings, *T)) (func(*policy.Settings), error) {
	var parsed *T
	err := json.Unmarshal(value, &parsed)
	if _, explained := errors.AsType[Invalid](err); err != nil && !explained {
		err = Invalid(name + " must be " + form)
	}
	return func(s *policy.Settings) { set(s, parsed) }, err
}

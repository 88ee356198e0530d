package policy

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// The bounds on settings. Instructions go into every prompt, and each template costs
// every bank a call now and then, so both are kept small.
const (
	maxInstructionsBytes = 4000
	maxTemplates         = 20
	maxNameBytes         = 128
	maxQuestionBytes     = 2000
	maxBatchWait         = 24 * time.Hour
)

// Check returns an error that names the first setting with a bad value. Whatever stores
// settings must call it, since every transaction of a bank reads them.
func (s Settings) Check() error {
	switch wait, keep := orZero(s.BatchWait), orZero(s.KeepFor); {
	case orZero(s.DailyTokens) < 0:
		return errors.New("daily_tokens is negative: 0 means no limit")
	case orZero(s.MaxInFlight) < 0 || orZero(s.MaxInFlight) > math.MaxInt32:
		return fmt.Errorf("max_in_flight must be from 0, which means no limit, to %d", math.MaxInt32)
	case wait < 0 || wait > maxBatchWait:
		return errors.New("batch_wait must be from 0 to 24h")
	case keep != 0 && keep < time.Millisecond:
		return errors.New("keep_for must be at least 1ms, or 0 to keep for ever")
	case len(orZero(s.Instructions)) > maxInstructionsBytes:
		return fmt.Errorf("instructions has %d bytes, and the limit is %d", len(*s.Instructions), maxInstructionsBytes)
	case !storable(orZero(s.Instructions)):
		return errors.New("instructions must be UTF-8 without NUL")
	case len(s.MentalModels) > maxTemplates:
		return fmt.Errorf("mental_models has %d templates, and the limit is %d", len(s.MentalModels), maxTemplates)
	}
	for _, name := range slices.Sorted(maps.Keys(s.MentalModels)) {
		if err := CheckMentalModel(name, s.MentalModels[name]); err != nil {
			return fmt.Errorf("mental_models, at %.40q: %w", name, err)
		}
	}
	return nil
}

// CheckMentalModel reports whether a mental model, or a template, may have this name and question.
func CheckMentalModel(name, question string) error {
	switch {
	case name == "" || len(name) > maxNameBytes:
		return fmt.Errorf("a mental model's name is at most %d bytes, and not empty", maxNameBytes)
	case strings.TrimSpace(question) == "" || len(question) > maxQuestionBytes:
		return fmt.Errorf("a mental model needs a question of 1 to %d bytes", maxQuestionBytes)
	case !storable(name) || !storable(question):
		return errors.New("a mental model's name and question must be UTF-8 without NUL")
	}
	return nil
}

func storable(text string) bool { return utf8.ValidString(text) && !strings.ContainsRune(text, 0) }

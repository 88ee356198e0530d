package env

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/rs/zerolog"
)

// A Secret is a setting that is given either in its variable, or in the file that
// the variable with the suffix _FILE names. Its errors quote neither.
type Secret struct {
	Variable    string
	Value, File string
	// Check, if set, returns what a value must be, if it isn't.
	Check func(value string) error
}

// IsSet reports whether the secret is given in either way.
func (s Secret) IsSet() bool { return s.Value != "" || s.File != "" }

// Read returns the secret, or "" if it is not set. The white space around a file's
// content is not part of it.
func (s Secret) Read() (string, error) {
	value, source := s.Value, s.Variable
	if s.File != "" {
		if s.Value != "" {
			return "", fmt.Errorf("set %s or %[1]s_FILE, not both", s.Variable)
		}
		content, err := os.ReadFile(s.File)
		if err != nil {
			// Unwrapping drops the path, which may be the secret itself, pasted by mistake.
			return "", fmt.Errorf("%s_FILE must name a readable file: %w", s.Variable, errors.Unwrap(err))
		}
		if value, source = strings.TrimSpace(string(content)), "the content of "+s.Variable+"_FILE"; value == "" {
			return "", fmt.Errorf("%s_FILE names an empty file", s.Variable)
		}
	}
	if value != "" && s.Check != nil {
		if err := s.Check(value); err != nil {
			return "", fmt.Errorf("%s must be %w", source, err)
		}
	}
	return value, nil
}

// Watch returns a function that gives the secret as it is now, and is safe for
// concurrent use. While the file is missing, empty or invalid, as it may be halfway
// through a rotation, the function gives the last good value. It never gives an
// empty one, which could turn a check off: Watch fails if there is no good value yet.
func (s Secret) Watch(log zerolog.Logger) (current func() string, err error) {
	last, err := s.Read()
	if err != nil {
		return nil, err
	}
	if s.File == "" {
		return func() string { return last }, nil
	}
	var mu sync.Mutex
	var failing bool
	return func() string {
		mu.Lock()
		defer mu.Unlock()
		value, err := s.Read()
		switch {
		case err != nil && !failing:
			log.Warn().Err(err).Msg("keeping the last good secret")
		case err == nil && value != last:
			last = value
			log.Info().Str("variable", s.Variable+"_FILE").Msg("using a new secret")
		}
		failing = err != nil
		return last
	}, nil
}

package openai

import (
	"net/http"
	"regexp"
)

// quirks is a set of ways in which requests are adapted to a provider and its
// model. They are learned from responses and kept until the process ends.
type quirks uint32

const (
	// Ollama ignores max_completion_tokens, so the older name is tried first.
	wantsMaxCompletionTokens quirks = 1 << iota
	fixedTemperature
	noStoreField
	noSchema
	noResponseFormat
	reasons
)

func (q quirks) has(quirk quirks) bool { return q&quirk != 0 }

var quirkNames = map[quirks]string{
	wantsMaxCompletionTokens: "sending max_completion_tokens in place of max_tokens",
	fixedTemperature:         "leaving the temperature at its default",
	noStoreField:             "leaving out store: false",
	noSchema:                 "asking for a JSON object in place of a schema",
	noResponseFormat:         "asking for JSON in the prompt alone",
	reasons:                  "leaving room for reasoning, so each call reserves RETAIND_LLM_MAX_OUTPUT_TOKENS",
}

func (m *Model) quirks() quirks { return quirks(m.learned.Load()) }

func (m *Model) learn(q quirks) {
	news := q &^ quirks(m.learned.Or(uint32(q)))
	for quirk, name := range quirkNames {
		if news.has(quirk) {
			m.config.Log.Info().Str("change", name).Msg("adapting to the model")
		}
	}
}

// reasoningModel matches the names of known reasoning models. Any other is
// recognised by its first answer, which may be cut off.
var reasoningModel = regexp.MustCompile(`(?i)(^|/)o\d|gpt-([5-9]|oss)|gemini-(2\.5|[3-9])|claude-[a-z]+-[5-9]|qwen3|qwq|\br1\b|reason|think|magistral`)

// rejectsRequest reports whether e is a 400, or its like, with no known cause.
func (e *providerError) rejectsRequest() bool {
	return e.diagnose() == unknown && (e.status == http.StatusBadRequest || e.status == http.StatusUnprocessableEntity)
}

// namesNothing reports whether e rejects a request and does not say for what.
func (e *providerError) namesNothing() bool {
	return e.rejectsRequest() && !e.hasCode("unsupported_parameter", "unsupported_value")
}

// missingQuirks returns the quirks that would avoid e and are not yet applied.
func (e *providerError) missingQuirks(applied quirks) quirks {
	if !e.rejectsRequest() {
		return 0
	}
	unsupported := e.hasCode("unsupported_parameter", "unsupported_value") || e.says("unsupported", "not supported", "not support",
		"unavailable", "not permitted", "deprecated", "only the default", "unknown name", "unknown parameter", "unrecognized")
	about := func(param string) bool { return unsupported && (e.param == param || e.says(param)) }
	var q quirks
	switch {
	case about("max_tokens"):
		q = wantsMaxCompletionTokens
	case about("temperature"):
		q = fixedTemperature
	case about("store"):
		q = noStoreField
	case about("response_format") || about("json_schema"):
		if q = noSchema; applied.has(noSchema) {
			q = noResponseFormat
		}
	}
	return q &^ applied
}

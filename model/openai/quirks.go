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
	noSchema
	noResponseFormat
	reasons
)

func (q quirks) has(quirk quirks) bool { return q&quirk != 0 }

func (q quirks) String() string {
	return map[quirks]string{
		wantsMaxCompletionTokens: "sending max_completion_tokens in place of max_tokens",
		fixedTemperature:         "leaving the temperature at its default",
		noSchema:                 "asking for a JSON object in place of a schema",
		noResponseFormat:         "asking for JSON in the prompt alone",
		reasons:                  "leaving room for reasoning, so each call reserves RETAIND_LLM_MAX_OUTPUT_TOKENS",
	}[q]
}

// reasoningModel matches the names of known reasoning models. Any other is
// recognised by its first answer, which may be cut off.
var reasoningModel = regexp.MustCompile(`(?i)(^|/)o\d|gpt-([5-9]|oss)|gemini-(2\.5|[3-9])|qwen3|qwq|\br1\b|reason|think|magistral`)

// missingQuirk returns the quirk that would avoid e and is not yet applied, or 0.
func (e *providerError) missingQuirk(applied quirks) quirks {
	if v := e.diagnose(); v != unknown && v != badSchema || e.status != http.StatusBadRequest && e.status != http.StatusUnprocessableEntity {
		return 0
	}
	unsupported := e.hasCode("unsupported_parameter", "unsupported_value") ||
		e.says("unsupported", "not supported", "not support", "unavailable", "not permitted", "deprecated", "only the default")
	about := func(param string) bool { return unsupported && (e.param == param || e.says(param)) }
	var q quirks
	switch {
	case e.diagnose() == badSchema:
	case about("max_tokens"):
		q = wantsMaxCompletionTokens
	case about("temperature"):
		q = fixedTemperature
	case about("response_format") || about("json_schema"):
		if q = noSchema; applied.has(noSchema) {
			q = noResponseFormat
		}
	}
	return q &^ applied
}

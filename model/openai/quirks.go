package openai

import (
	"net/http"
	"regexp"
)

// quirks are what has been learned about a provider and its model.
type quirks uint32

const (
	// Ollama ignores max_completion_tokens, so the older name is tried first.
	wantsMaxCompletionTokens quirks = 1 << iota
	fixedTemperature
	noListBounds
	noSchema
	noResponseFormat
	reasons
)

func (q quirks) has(quirk quirks) bool { return q&quirk != 0 }

func (q quirks) String() string {
	return map[quirks]string{
		wantsMaxCompletionTokens: "sending max_completion_tokens in place of max_tokens",
		fixedTemperature:         "leaving the temperature at its default",
		noListBounds:             "sending a schema with no bounds on its lists",
		noSchema:                 "asking for a JSON object in place of a schema",
		noResponseFormat:         "asking for JSON in the prompt alone",
		reasons:                  "leaving room for reasoning, so each call reserves RETAIND_LLM_MAX_OUTPUT_TOKENS",
	}[q]
}

// A reasoning model that is missed here costs one cut-off answer to recognise.
var reasoningModel = regexp.MustCompile(`(?i)(^|/)o\d|gpt-([5-9]|oss)|gemini-(2\.5|[3-9])|qwen3|qwq|\br1\b|reason|think|magistral`)

// lesson returns the quirk that would avoid c, given those already heeded, or 0.
func (c *complaint) lesson(heeded quirks) quirks {
	if v := c.judge(); v != unknown && v != badSchema || c.status != http.StatusBadRequest && c.status != http.StatusUnprocessableEntity {
		return 0
	}
	unsupported := c.hasCode("unsupported_parameter", "unsupported_value") ||
		c.says("unsupported", "not supported", "not support", "unavailable", "not permitted", "deprecated", "only the default")
	about := func(param string) bool { return unsupported && (c.param == param || c.says(param)) }
	var q quirks
	switch {
	case c.says("maxitems", "minitems", "too many states"):
		q = noListBounds
	case c.judge() == badSchema:
	case about("max_tokens"):
		q = wantsMaxCompletionTokens
	case about("temperature"):
		q = fixedTemperature
	case about("response_format") || about("json_schema"):
		if q = noSchema; heeded.has(noSchema) {
			q = noResponseFormat
		}
	}
	return q &^ heeded
}

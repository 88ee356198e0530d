package openai

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/openai/internal/wire"
)

// temperature is above 0, so that a retry does not repeat a bad answer.
const temperature = 0.2

// A request is what a chat completion asks, whichever quirks it is sent with.
type request struct {
	name         memory.Purpose
	schema       json.RawMessage
	system, user string
	maxOutput    int64
}

func (m *Model) send(ctx context.Context, r request, q quirks) (response, error) {
	body := object{"messages": []object{{"role": "system", "content": r.system}, {"role": "user", "content": r.user}}}
	if q.has(wantsMaxCompletionTokens) {
		body["max_completion_tokens"] = r.maxOutput
	} else {
		body["max_tokens"] = r.maxOutput
	}
	// Any URL may be a gateway to OpenAI, which may store a request unless told not to.
	if !q.has(noStoreField) || strings.HasSuffix(m.host(), "api.openai.com") {
		body["store"] = false
	}
	if !q.has(fixedTemperature) {
		body["temperature"] = temperature
	}
	switch {
	case q.has(noResponseFormat):
	case q.has(noSchema):
		body["response_format"] = object{"type": "json_object"}
	default:
		body["response_format"] = object{"type": "json_schema", "json_schema": object{"name": r.name, "strict": true, "schema": r.schema}}
	}
	return m.post(ctx, "chat/completions", body)
}

// plainerSteps are the ways to make a request plainer, the least harmful first.
var plainerSteps = []quirks{0, noStoreField | fixedTemperature, noSchema, noResponseFormat}

// trialUsage is the most that one of findPlainer's requests takes.
var trialUsage = memory.Usage{Input: 320, Output: 16}

// findPlainer finds out whether a request was turned down for its form. It sends a
// tiny fixed text in that form, and then in ever plainer ones, until the provider
// takes one. Only that one is billed, and no user's text is sent again.
//
// It returns the quirks that it had to add. There are none if the form was fine, or
// if no form was.
func (m *Model) findPlainer(ctx context.Context, schema json.RawMessage, applied quirks) (missing quirks, used memory.Usage) {
	trial := request{
		name: memory.Probe, schema: schema, maxOutput: trialUsage.Output,
		system: "Answer with a JSON object.", user: wire.EncodePrompt(wire.ProbePrompt()),
	}
	for _, step := range plainerSteps {
		if step != 0 && step&^applied == 0 {
			continue
		}
		missing |= step &^ applied
		r, err := m.send(ctx, trial, applied|missing)
		if err != nil {
			return 0, unansweredUsage(ctx, r, trialUsage)
		}
		switch e := readProviderError(r); {
		case e == nil, e.diagnose() == outputLimit, e.diagnose() == invalidJSON:
			c, _ := readCompletion(r.body)
			return missing, c.usage(trialUsage)
		case !e.rejectsRequest():
			return 0, memory.Usage{}
		}
	}
	return 0, memory.Usage{}
}

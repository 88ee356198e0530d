package openai

import (
	"encoding/json"
	"strings"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/openai/internal/wire"
	"github.com/retaind/retaind/policy"
)

// A completion is a successful response, with the fields that providers add.
type completion struct {
	Choices []choice `json:"choices"`
	Usage   struct {
		Prompt     int64 `json:"prompt_tokens"`
		Completion int64 `json:"completion_tokens"`
		Total      int64 `json:"total_tokens"`
		Details    struct {
			Reasoning int64 `json:"reasoning_tokens"`
		} `json:"completion_tokens_details"`
	} `json:"usage"`

	choice `json:"-"` // the first
}

type choice struct {
	Finish  string `json:"finish_reason"`
	Message struct {
		Content          any    `json:"content"` // a string, or a list of parts
		Refusal          string `json:"refusal"`
		Reasoning        string `json:"reasoning"`
		ReasoningContent string `json:"reasoning_content"`
	} `json:"message"`
}

func readCompletion(body []byte) (c completion, ok bool) {
	// A field of an unexpected type is skipped and the rest is still read. Any
	// other error leaves no choices.
	_ = json.Unmarshal(body, &c)
	if len(c.Choices) == 0 {
		return c, false
	}
	c.choice = c.Choices[0]
	return c, true
}

func (c completion) content() string {
	parts, ok := c.Message.Content.([]any)
	if !ok {
		return scalar(c.Message.Content)
	}
	var text strings.Builder
	for _, part := range parts {
		text.WriteString(scalar(field(part, "text")))
	}
	return text.String()
}

func (c completion) cutOff() bool { return c.Finish == "length" || c.Finish == "max_tokens" }

func (c completion) failure() *policy.Failure {
	switch {
	case strings.HasPrefix(c.Finish, "content_filter"), c.Finish == "refusal", c.Message.Refusal != "":
		return fail(policy.Refused, "the model or its content filter refused to answer")
	case c.Finish == "error", c.Finish == "insufficient_system_resource":
		return fail(policy.Unavailable, "the provider failed while it was answering")
	case c.cutOff():
		return fail(policy.BadOutput, "the answer was cut off; check that RETAIND_LLM_CONTEXT_TOKENS is the model's context, and if it reasons, raise RETAIND_LLM_MAX_OUTPUT_TOKENS")
	case strings.TrimSpace(c.content()) == "":
		return fail(policy.BadOutput, "the answer is empty")
	}
	return nil
}

// reasoned reports whether output went to something other than the answer.
func (c completion) reasoned(maxOutput int64) bool {
	content := c.content()
	// An answer may also be cut short by the end of the context.
	spentUnseen := c.cutOff() && int64(wire.Tokens(content)) < maxOutput/4 && (content == "" || c.Usage.Completion >= maxOutput)
	return spentUnseen || c.Usage.Details.Reasoning > 0 || c.Message.Reasoning != "" || c.Message.ReasoningContent != "" ||
		c.Usage.Prompt > 0 && c.Usage.Total > c.Usage.Prompt+c.Usage.Completion ||
		strings.HasPrefix(strings.TrimSpace(content), "<think>")
}

// usage is what was reported, with an estimate for what is missing or absurd.
func (c completion) usage(most memory.Usage) memory.Usage {
	const absurd = 1 << 24
	u := memory.Usage{Input: c.Usage.Prompt, Output: c.Usage.Completion}
	if u.Input <= 0 || u.Input > absurd {
		u.Input = most.Input
	} else {
		u.Output = max(u.Output, c.Usage.Total-u.Input) // Gemini counts thinking in the total alone
	}
	if u.Output <= 0 || u.Output > absurd {
		u.Output = min(most.Output, int64(wire.Tokens(c.content()+c.Message.Reasoning+c.Message.ReasoningContent)))
		if c.cutOff() {
			u.Output = most.Output
		}
	}
	return u
}

package openai

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/openai/internal/wire"
	"github.com/retaind/retaind/policy"
)

// A completion is a successful response, with the fields that providers add.
type completion struct {
	Choices []choice    `json:"choices"`
	Usage   tokenCounts `json:"usage"`

	choice `json:"-"` // the first
}

// tokenCounts are a response's usage. The details are parts of the two main counts.
type tokenCounts struct {
	Prompt        int64 `json:"prompt_tokens"`
	Completion    int64 `json:"completion_tokens"`
	Total         int64 `json:"total_tokens"`
	PromptDetails struct {
		Cached     int64 `json:"cached_tokens"`
		CacheWrite int64 `json:"cache_write_tokens"`
	} `json:"prompt_tokens_details"`
	Details struct {
		Reasoning int64 `json:"reasoning_tokens"`
	} `json:"completion_tokens_details"`

	// A gateway may pass on Anthropic's counts, whose Input leaves out the cache's.
	Input         int64 `json:"input_tokens"`
	CacheRead     int64 `json:"cache_read_input_tokens"`
	CacheCreation int64 `json:"cache_creation_input_tokens"`
	Output        int64 `json:"output_tokens"`
	OutputDetails struct {
		Thinking int64 `json:"thinking_tokens"`
	} `json:"output_tokens_details"`
}

// useOpenAINames fills each of OpenAI's counts that is missing from Anthropic's.
func (t *tokenCounts) useOpenAINames() {
	t.Prompt = cmp.Or(t.Prompt, t.Input+t.CacheRead+t.CacheCreation)
	t.Completion = cmp.Or(t.Completion, t.Output)
	t.PromptDetails.Cached = cmp.Or(t.PromptDetails.Cached, t.CacheRead)
	t.PromptDetails.CacheWrite = cmp.Or(t.PromptDetails.CacheWrite, t.CacheCreation)
	t.Details.Reasoning = cmp.Or(t.Details.Reasoning, t.OutputDetails.Thinking)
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
	c.Usage.useOpenAINames()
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
		return fail(policy.BadOutput, "%s", cutOffAdvice)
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
	u := memory.Usage{
		Input: c.Usage.Prompt, CachedInput: c.Usage.PromptDetails.Cached, CacheWrite: c.Usage.PromptDetails.CacheWrite,
		Output: c.Usage.Completion, Reasoning: c.Usage.Details.Reasoning,
	}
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
	return u.Clamp()
}

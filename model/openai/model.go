package openai

import (
	"cmp"
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/openai/wire"
	"github.com/retaind/retaind/policy"
)

// A Model is a [memory.Model] behind /chat/completions.
type Model struct {
	endpoint
	config  Config
	learned atomic.Uint32  // quirks
	rareLog zerolog.Logger // for what would otherwise be said on every call
}

// New makes no call. A wrong setting shows as [policy.Misconfigured] on the first.
func New(c Config) *Model {
	c.ContextTokens = cmp.Or(c.ContextTokens, DefaultContextTokens)
	c.MaxOutputTokens = cmp.Or(c.MaxOutputTokens, DefaultMaxOutputTokens)
	m := &Model{endpoint: newEndpoint(c), config: c, rareLog: c.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 10 * time.Minute})}
	if reasoningModel.MatchString(c.Model) {
		m.learned.Store(uint32(reasons))
	}
	return m
}

const (
	// leastAnswerTokens is the room that any answer gets.
	leastAnswerTokens = 256
	// Above 0, so that a second attempt does not repeat the first one's junk.
	temperature = 0.2
)

// Size implements [memory.Model]. The output is the limit that Ask will send:
// twice a thorough answer, so that a small call reserves little. Reasoning
// bears no relation to the input, so a model that reasons gets all the room.
func (m *Model) Size(p memory.Prompt) (most memory.Usage, fits bool) {
	if p.Task == memory.Probe {
		p = wire.ProbePrompt()
	}
	e := wire.Measure(p)
	room := min(m.config.MaxOutputTokens, m.config.ContextTokens-e.Messages)
	needed, wanted := e.Answer, min(leastAnswerTokens+2*e.Answer, m.config.MaxOutputTokens)
	if m.quirks().has(reasons) {
		needed, wanted = 2*e.Answer, m.config.MaxOutputTokens
	}
	least := min(leastAnswerTokens, m.config.MaxOutputTokens)
	if len(p.Chunks)+len(p.Facts) <= 1 {
		needed = least // it can't be split
	}
	fits = needed <= room
	if len(p.Chunks)+len(p.Facts) == 1 && len(p.Observations) == 0 {
		// Nor can it be trimmed, and the estimate may be double the truth. If
		// there is a chance, the provider decides.
		fits = e.Messages/2+least <= m.config.ContextTokens
		room = max(room, m.config.ContextTokens/4)
	}
	return memory.Usage{Input: int64(e.Messages + e.Schema), Output: int64(max(min(wanted, room), least))}, fits
}

// Ask implements [memory.Model].
func (m *Model) Ask(ctx context.Context, p memory.Prompt) (memory.Answer, error) {
	if p.Task == memory.Probe {
		p = wire.ProbePrompt()
	}
	ctx, cancel := context.WithTimeout(ctx, m.timeout)
	defer cancel()
	most, _ := m.Size(p)
	message := wire.EncodePrompt(p)
	for { // ends, as each turn heeds one more quirk
		heeded := m.quirks()
		r, err := m.post(ctx, "chat/completions", m.request(p, message, most.Output, heeded))
		if err != nil {
			return memory.Answer{Usage: unansweredUsage(ctx, r, most)}, err
		}
		c := readComplaint(r)
		if c == nil {
			return m.readAnswer(p, r.body, len(message), most)
		}
		if quirk := c.lesson(heeded); quirk != 0 {
			m.learn(quirk)
			continue
		}
		f := m.explain(p.Task, c)
		return memory.Answer{Usage: complaintUsage(r, c, f.Class, most)}, f
	}
}

func (m *Model) quirks() quirks { return quirks(m.learned.Load()) }

func (m *Model) learn(q quirks) {
	if before := quirks(m.learned.Or(uint32(q))); !before.has(q) {
		m.config.Log.Info().Stringer("change", q).Msg("adapting to the model")
	}
}

func (m *Model) request(p memory.Prompt, message string, maxOutput int64, q quirks) object {
	body := object{
		"model":    m.config.Model,
		"messages": []object{{"role": "system", "content": wire.Instructions(p.Task)}, {"role": "user", "content": message}},
	}
	if q.has(wantsMaxCompletionTokens) {
		body["max_completion_tokens"] = maxOutput
	} else {
		body["max_tokens"] = maxOutput
	}
	if !q.has(fixedTemperature) {
		body["temperature"] = temperature
	}
	switch {
	case q.has(noResponseFormat):
	case q.has(noSchema):
		body["response_format"] = object{"type": "json_object"}
	default:
		body["response_format"] = object{"type": "json_schema", "json_schema": object{
			"name": p.Task, "strict": true, "schema": wire.Schema(p, !q.has(noListBounds)),
		}}
	}
	return body
}

func (m *Model) explain(task memory.Purpose, c *complaint) *policy.Failure {
	smallest, _ := m.Size(memory.Prompt{Task: memory.Probe})
	f := c.failure(int(smallest.Output))
	if task != memory.Probe {
		return f
	}
	if f.Class == policy.TooLarge {
		f.Class = policy.Misconfigured // nothing is smaller than a probe
	}
	if said := c.quote(m.secrets()); said != "" {
		f.Detail += "; it said: " + said
	}
	return f
}

func (m *Model) readAnswer(p memory.Prompt, body []byte, messageBytes int, most memory.Usage) (memory.Answer, error) {
	c, ok := readCompletion(body)
	if !ok {
		return memory.Answer{Usage: c.usage(most)}, fail(policy.Unavailable, "the response is not a chat completion; if this lasts, check the base URL")
	}
	if c.reasoned(most.Output) {
		m.learn(reasons)
	}
	// No tokenizer gets near seven bytes a token on ordinary text.
	if sent := int64(len(wire.Instructions(p.Task)) + messageBytes); c.Usage.Prompt > 0 && c.Usage.Prompt < sent/7 {
		m.rareLog.Warn().Int64("prompt_tokens", c.Usage.Prompt).Int64("prompt_bytes", sent).
			Msg("the provider seems to cut prompts short, which loses facts; set RETAIND_LLM_CONTEXT_TOKENS to the context it really has")
	}
	if f := c.failure(); f != nil {
		return memory.Answer{Usage: c.usage(most)}, f
	}
	a, err := wire.DecodeAnswer(p, c.content())
	if err != nil {
		return memory.Answer{Usage: c.usage(most)}, fail(policy.BadOutput, "%v", err)
	}
	a.Usage = c.usage(most)
	return a, nil
}

// unansweredUsage is what a call with no usable response may have cost. A
// provider carries on when its client stops waiting, but not when it drops the
// connection itself.
func unansweredUsage(ctx context.Context, r response, most memory.Usage) memory.Usage {
	switch {
	case !r.sent:
		return memory.Usage{}
	case ctx.Err() != nil || r.status != 0:
		return most
	default:
		return memory.Usage{Input: most.Input}
	}
}

// complaintUsage is what an error response may have cost. Most are free.
func complaintUsage(r response, c *complaint, class policy.Class, most memory.Usage) memory.Usage {
	if reported, _ := readCompletion(r.body); reported.Usage.Prompt > 0 {
		return reported.usage(most)
	}
	switch {
	case class == policy.BadOutput, c.status == http.StatusRequestTimeout, c.status == http.StatusGatewayTimeout:
		return most
	case class == policy.Refused:
		return memory.Usage{Input: most.Input}
	default:
		return memory.Usage{}
	}
}

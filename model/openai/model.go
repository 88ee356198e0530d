package openai

import (
	"cmp"
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/openai/internal/wire"
	"github.com/retaind/retaind/policy"
)

// A Model is a [memory.Model] that calls an endpoint's /chat/completions. It is
// safe for concurrent use.
type Model struct {
	endpoint
	config  Config
	learned atomic.Uint32  // quirks
	rareLog zerolog.Logger // for warnings that would otherwise repeat on every call
}

// New returns a model for the endpoint that c describes. It makes no call, so a
// wrong setting shows as a [policy.Misconfigured] failure of the first one.
func New(c Config) *Model {
	c.ContextTokens = cmp.Or(c.ContextTokens, defaultContextTokens)
	c.MaxOutputTokens = cmp.Or(c.MaxOutputTokens, defaultMaxOutputTokens)
	m := &Model{endpoint: newEndpoint(c), config: c, rareLog: c.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 10 * time.Minute})}
	if reasoningModel.MatchString(c.Model) {
		m.learned.Store(uint32(reasons))
	}
	return m
}

// Close drops idle connections. The model can still be used afterwards.
func (m *Model) Close() { m.client.CloseIdleConnections() }

// minAnswerTokens is the smallest output limit that a call is given.
const minAnswerTokens = 256

// Size implements [memory.Model]. The output is the limit that Ask will send.
// It grows with the input, so that a small call reserves little. A reasoning
// model always gets [Config.MaxOutputTokens], because the length of its reasoning
// can't be told from the input.
func (m *Model) Size(p memory.Prompt) (most memory.Usage, fits bool) {
	return m.size(m.prepare(p))
}

// prepare returns p as it will be sent. A single chunk loses its background, oldest
// turn first, rather than be split for lack of room.
func (m *Model) prepare(p memory.Prompt) memory.Prompt {
	if p.Task == memory.Probe {
		return wire.ProbePrompt()
	}
	for len(p.Chunks) == 1 && len(p.Background) > 0 {
		if e := wire.Measure(p); e.Messages+minAnswerTokens+e.Answer <= m.config.ContextTokens {
			break
		}
		p.Background = p.Background[1:]
	}
	return p
}

func (m *Model) size(p memory.Prompt) (most memory.Usage, fits bool) {
	e := wire.Measure(p)
	room := min(m.config.MaxOutputTokens, m.config.ContextTokens-e.Messages)
	needed, wanted := e.Answer, min(minAnswerTokens+2*e.Answer+e.Lists, m.config.MaxOutputTokens)
	if m.quirks().has(reasons) {
		needed, wanted = 2*e.Answer, m.config.MaxOutputTokens
	}
	least := min(minAnswerTokens, m.config.MaxOutputTokens)
	if len(p.Chunks)+len(p.Facts) <= 1 {
		needed = least // The prompt can't be split, so any room will have to do.
	}
	fits = needed <= room
	if len(p.Chunks)+len(p.Facts) == 1 && len(p.Observations) == 0 {
		// There are no observations to leave out either. The estimate may be twice
		// the real size, so let the provider decide if the prompt could fit.
		fits = e.Messages/2+least <= m.config.ContextTokens
		room = max(room, m.config.ContextTokens/4)
	}
	return memory.Usage{Input: int64(e.Messages + e.Schema), Output: int64(max(min(wanted, room), least))}, fits
}

// Ask implements [memory.Model].
func (m *Model) Ask(ctx context.Context, p memory.Prompt) (memory.Answer, error) {
	p = m.prepare(p)
	ctx, cancel := context.WithTimeout(ctx, m.timeout)
	defer cancel()
	most, _ := m.size(p)
	req := request{name: p.Purpose(), schema: wire.Schema(p), system: wire.Instructions(p), user: wire.EncodePrompt(p), maxOutput: most.Output}
	var trials memory.Usage
	withTrials := func(a memory.Answer, err error) (memory.Answer, error) {
		a.Usage.Input += trials.Input
		a.Usage.Output += trials.Output
		return a, err
	}
	for { // The loop ends, because each repeat applies one more quirk.
		applied := m.quirks()
		r, err := m.send(ctx, req, applied)
		if err != nil {
			return withTrials(memory.Answer{Usage: unansweredUsage(ctx, r, most)}, err)
		}
		e := readProviderError(r)
		if e == nil {
			return withTrials(m.readAnswer(p, r.body, len(req.system)+len(req.user), most))
		}
		missing := e.missingQuirks(applied)
		if missing == 0 && e.namesNothing() && trials.Total() == 0 {
			missing, trials = m.findPlainer(ctx, req.schema, applied)
		}
		if missing != 0 {
			m.learn(missing)
			continue
		}
		if e.diagnose() == outputLimit {
			m.learn(reasons) // The limit was spent before any answer was written.
		}
		f := m.explain(p.Task, e, r.apiKey)
		return withTrials(memory.Answer{Usage: errorUsage(r, e, f.Class, most)}, f)
	}
}

// explain classifies e. It quotes the provider only for a probe, because a
// provider's message can echo the prompt.
func (m *Model) explain(purpose memory.Purpose, e *providerError, apiKey string) *policy.Failure {
	smallest, _ := m.Size(memory.Prompt{Task: memory.Probe})
	f := e.failure(int(smallest.Output))
	if purpose != memory.Probe {
		return f
	}
	if f.Class == policy.TooLarge {
		f.Class = policy.Misconfigured // No prompt is smaller than a probe.
	}
	if said := e.quote(m.secrets(apiKey)); said != "" {
		f.Detail += "; it said: " + said
	}
	return f
}

func (m *Model) readAnswer(p memory.Prompt, body []byte, sentBytes int, most memory.Usage) (memory.Answer, error) {
	c, ok := readCompletion(body)
	if !ok {
		return memory.Answer{Usage: c.usage(most)}, fail(policy.Unavailable, "the response is not a chat completion; if this lasts, check the base URL")
	}
	if c.reasoned(most.Output) {
		m.learn(reasons)
	}
	// No tokenizer gets near seven bytes a token on ordinary text.
	if sent := int64(sentBytes); c.Usage.Prompt > 0 && c.Usage.Prompt < sent/7 {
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

// errorUsage is what an error response may have cost. Most are free.
func errorUsage(r response, e *providerError, class policy.Class, most memory.Usage) memory.Usage {
	if reported, _ := readCompletion(r.body); reported.Usage.Prompt > 0 {
		return reported.usage(most)
	}
	switch {
	case class == policy.BadOutput, e.status == http.StatusRequestTimeout, e.status == http.StatusGatewayTimeout:
		return most
	case class == policy.Refused:
		return memory.Usage{Input: most.Input}
	default:
		return memory.Usage{}
	}
}

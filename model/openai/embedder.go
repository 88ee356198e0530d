package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/openai/internal/wire"
	"github.com/retaind/retaind/policy"
)

const (
	// defaultEmbeddingTokens is the context of the smallest embedding models in common use.
	defaultEmbeddingTokens = 512
	// embeddingBatch is under Gemini's limit of 100, and small enough for maxResponseBytes.
	embeddingBatch = 64
)

// An Embedder is a [memory.Embedder] that calls an endpoint's /embeddings. It is
// safe for concurrent use.
type Embedder struct {
	endpoint
	maxTokens int
}

// NewEmbedder returns an embedder for the endpoint that c describes. It makes no call.
func NewEmbedder(c Config) *Embedder {
	return &Embedder{endpoint: newEndpoint(c), maxTokens: cmp.Or(c.ContextTokens, defaultEmbeddingTokens)}
}

// Close drops idle connections. The embedder can still be used afterwards.
func (e *Embedder) Close() { e.client.CloseIdleConnections() }

// Embed returns a vector for each text, in order. A text that is longer than
// [Config.ContextTokens] is represented by its start.
//
// A failure is [policy.Refused] or [policy.TooLarge] if one of the texts caused it,
// so that the caller can find that text by sending fewer.
func (e *Embedder) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	vectors, _, err := e.EmbedUsage(ctx, texts)
	return vectors, err
}

// EmbedUsage is [Embedder.Embed] that also returns the tokens used, even beside an
// error. They are estimated if the provider may bill them and does not report them.
func (e *Embedder) EmbedUsage(ctx context.Context, texts []string) (vectors [][]float32, used memory.Usage, err error) {
	vectors = make([][]float32, 0, len(texts))
	for batch := range slices.Chunk(texts, embeddingBatch) {
		more, tokens, err := e.embedBatch(ctx, batch)
		if used.Input += tokens; err != nil {
			return nil, used, err
		}
		vectors = append(vectors, more...)
	}
	if slices.ContainsFunc(vectors, func(v []float32) bool { return len(v) != len(vectors[0]) }) {
		return nil, used, fail(policy.Integrity, "the embeddings differ in dimension")
	}
	return vectors, used, nil
}

func (e *Embedder) embedBatch(ctx context.Context, texts []string) (vectors [][]float32, tokens int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, e.timeout)
	defer cancel()
	inputs := make([]string, len(texts))
	var estimate memory.Usage
	for i, text := range texts {
		// The model adds special tokens of its own, and an empty input is an error.
		inputs[i] = cmp.Or(wire.Truncate(strings.TrimSpace(text), e.maxTokens-e.maxTokens/16), ".")
		estimate.Input += int64(wire.Tokens(inputs[i]))
	}
	r, err := e.send(ctx, inputs)
	if err != nil {
		return nil, unansweredUsage(ctx, r, estimate).Input, err
	}
	if rejection := readProviderError(r); rejection != nil {
		tokens, err = e.explain(ctx, rejection)
		return nil, tokens, err
	}
	vectors, err = readEmbeddings(r.body, len(texts))
	return vectors, embeddedTokens(r, estimate), err
}

func embeddedTokens(r response, estimate memory.Usage) int64 {
	c, _ := readCompletion(r.body) // Its usage has the same form.
	return c.usage(estimate).Input
}

func (e *Embedder) send(ctx context.Context, inputs []string) (response, error) {
	return e.post(ctx, "embeddings", object{"input": inputs, "encoding_format": "float"})
}

// explain classifies an error response. A 400 with no known cause is the fault of
// the texts if the provider takes a harmless word, and otherwise whatever that gets.
func (e *Embedder) explain(ctx context.Context, rejection *providerError) (tokens int64, err error) {
	if rejection.rejectsRequest() {
		r, err := e.send(ctx, []string{"tea"})
		if err != nil {
			return 0, err
		}
		status := rejection.status
		if rejection = readProviderError(r); rejection == nil {
			return embeddedTokens(r, memory.Usage{Input: 1}), fail(policy.Refused, "embeddings: HTTP %d: the provider turned down a text, and takes others", status)
		}
	}
	f := rejection.failure(0)
	f.Detail = "embeddings: " + strings.ReplaceAll(f.Detail, "RETAIND_LLM_CONTEXT_TOKENS", "the length of what is embedded")
	return 0, f
}

func readEmbeddings(body []byte, want int) ([][]float32, error) {
	var list struct {
		Data []struct {
			Index     *int      `json:"index"`
			Embedding []float32 `json:"embedding"`
		} `json:"data"`
	}
	malformed := fail(policy.BadOutput, "the response is not one embedding for each text")
	if json.Unmarshal(body, &list) != nil || len(list.Data) != want {
		return nil, malformed
	}
	vectors := make([][]float32, want)
	for i, item := range list.Data {
		if item.Index != nil {
			i = *item.Index
		}
		if i < 0 || i >= want || vectors[i] != nil || len(item.Embedding) == 0 {
			return nil, malformed
		}
		vectors[i] = item.Embedding
	}
	return vectors, nil
}

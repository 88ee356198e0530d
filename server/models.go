package server

import (
	"cmp"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/builtin"
	"github.com/retaind/retaind/model/openai"
)

// addModels gives the worker its model and, if there is one, its embedder.
func (c Config) addModels(worker *consumer.Config, opened *closers) {
	worker.Model = c.openModel(opened)
	if c.EmbedModel != "" {
		worker.Embedding = consumer.Embedding{Embedder: c.openEmbedder(opened), Model: c.EmbedModel, Dimensions: c.EmbedDimensions}
	}
}

func (c Config) openModel(opened *closers) memory.Model {
	if c.Model != nil {
		return c.Model
	}
	if c.LLMModel == builtin.Name {
		return builtin.Model{}
	}
	model := openai.New(openai.Config{
		BaseURL: c.LLMBaseURL, APIKey: c.LLMAPIKey, Model: c.LLMModel, Timeout: c.LLMTimeout,
		ContextTokens: c.LLMContextTokens, MaxOutputTokens: c.LLMMaxOutputTokens, Log: c.Logger(),
	})
	opened.add(model.Close)
	return model
}

func (c Config) openEmbedder(opened *closers) memory.Embedder {
	if c.Embedder != nil {
		return c.Embedder
	}
	endpoint := openai.Config{BaseURL: c.EmbedBaseURL, APIKey: c.EmbedAPIKey, Model: c.EmbedModel, Timeout: c.LLMTimeout, Log: c.Logger()}
	// The model's key is sent only to the model's own server.
	if c.EmbedBaseURL == "" || c.EmbedBaseURL == c.LLMBaseURL {
		endpoint.BaseURL, endpoint.APIKey = c.LLMBaseURL, cmp.Or(c.EmbedAPIKey, c.LLMAPIKey)
	}
	embedder := openai.NewEmbedder(endpoint)
	opened.add(embedder.Close)
	return embedder
}

package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"github.com/retaind/retaind/consumer"
	"github.com/retaind/retaind/internal/env"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/builtin"
	"github.com/retaind/retaind/model/openai"
)

// addModels gives the worker its models and, if there is one, its embedder.
func (c Config) addModels(worker *consumer.Config, opened *closers) (err error) {
	if worker.Model, err = c.openMain(opened); err != nil {
		return err
	}
	if worker.Consolidator, err = c.openConsolidator(opened); err != nil {
		return err
	}
	if worker.Fallback, err = c.openFallback(opened); err != nil {
		return err
	}
	worker.Prices = c.prices()
	if c.EmbedModel != "" {
		worker.Embedding = consumer.Embedding{Model: c.EmbedModel, Dimensions: c.EmbedDimensions}
		worker.Embedding.Embedder, err = c.openEmbedder(opened)
	}
	return err
}

func (c Config) openMain(opened *closers) (memory.Model, error) {
	if c.Model != nil {
		return c.Model, nil
	}
	return c.openModel(c.LLMModel, c.LLMBaseURL, c.llmKey(), c.LLMExtraBody, opened)
}

// openConsolidator returns nil if the main model also consolidates.
func (c Config) openConsolidator(opened *closers) (memory.Model, error) {
	if c.Consolidator != nil || c.LLMConsolidateModel == "" {
		return c.Consolidator, nil
	}
	return c.openModel(c.LLMConsolidateModel, c.LLMBaseURL, c.llmKey(), c.LLMExtraBody, opened)
}

// openFallback returns nil if there is no fallback model.
func (c Config) openFallback(opened *closers) (memory.Model, error) {
	if c.Fallback != nil || c.LLMFallbackModel == "" {
		return c.Fallback, nil
	}
	baseURL, key := c.orMainEndpoint(c.LLMFallbackBaseURL, c.fallbackKey())
	return c.openModel(c.LLMFallbackModel, baseURL, key, c.LLMFallbackExtraBody, opened)
}

func (c Config) openModel(name, baseURL string, key env.Secret, extraBody string, opened *closers) (memory.Model, error) {
	if name == builtin.Name {
		return builtin.Model{}, nil
	}
	log := c.Logger().With().Str("model", name).Logger()
	currentKey, keyErr := key.Watch(log)
	extra, extraErr := parseExtraBody(extraBody)
	if err := errors.Join(keyErr, extraErr); err != nil {
		return nil, err
	}
	model := openai.New(openai.Config{
		BaseURL: baseURL, APIKeyFunc: currentKey, Model: name, ExtraBody: extra, Timeout: c.LLMTimeout, LinkCheck: c.LinkCheck,
		ContextTokens: c.LLMContextTokens, MaxOutputTokens: c.LLMMaxOutputTokens, Log: log,
	})
	opened.add(model.Close)
	return model, nil
}

func (c Config) openEmbedder(opened *closers) (memory.Embedder, error) {
	if c.Embedder != nil {
		return c.Embedder, nil
	}
	baseURL, key := c.orMainEndpoint(c.EmbedBaseURL, c.embedKey())
	currentKey, err := key.Watch(c.Logger())
	if err != nil {
		return nil, err
	}
	embedder := openai.NewEmbedder(openai.Config{
		BaseURL: baseURL, APIKeyFunc: currentKey, Model: c.EmbedModel, Timeout: c.LLMTimeout, LinkCheck: c.LinkCheck, Log: c.Logger(),
	})
	opened.add(embedder.Close)
	return embedder, nil
}

// orMainEndpoint fills in the main model's URL and key where they are not set. That
// key is sent only to the main model's own server.
func (c Config) orMainEndpoint(baseURL string, key env.Secret) (string, env.Secret) {
	if baseURL = cmp.Or(baseURL, c.LLMBaseURL); baseURL == c.LLMBaseURL && !key.IsSet() {
		key = c.llmKey()
	}
	return baseURL, key
}

func parseExtraBody(text string) (extra map[string]any, err error) {
	if text == "" {
		return nil, nil
	}
	dec := json.NewDecoder(strings.NewReader(text))
	dec.UseNumber() // A large seed would not survive as a float.
	if !json.Valid([]byte(text)) || dec.Decode(&extra) != nil || extra == nil {
		return nil, errors.New(`it must be a JSON object, such as {"reasoning_effort": "none"}`)
	}
	return extra, openai.CheckExtraBody(extra)
}

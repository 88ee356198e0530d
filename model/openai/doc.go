// Package openai is a [memory.Model] and a [memory.Embedder] for any endpoint
// that speaks OpenAI's API: OpenAI, Anthropic, Gemini, OpenRouter, Ollama,
// llama.cpp and others. Describe the endpoint in a [Config], and pass it to [New]
// or [NewEmbedder].
//
// # Failures
//
// Providers report the same problem in different ways. This package reads them
// all into a [policy.Failure], whose class tells the caller whether to wait, to
// send less or to give up. A provider's message can echo the prompt, so an error
// quotes it only for a probe, which holds no user's text.
//
// # Retries
//
// A call is never retried here, because the caller counts attempts. There is one
// exception. If a provider rejects a request, free of charge, for a parameter that
// it does not support, the request is sent again without that parameter. The
// [Model] remembers this for its later calls. If the provider does not say what it
// rejects, that is found out with a tiny fixed text, and not with a user's.
//
// # No SDK
//
// Responses must be read within a size limit and in every provider's dialect.
// That would leave OpenAI's SDK only the POST to make, and it would take up a
// third of the binary and of its build time.
package openai

package openai

import (
	"time"

	"github.com/rs/zerolog"
)

// DefaultBaseURL is OpenAI's own endpoint.
const DefaultBaseURL = "https://api.openai.com/v1"

const (
	defaultTimeout         = 2 * time.Minute
	defaultContextTokens   = 16384
	defaultMaxOutputTokens = 4096
)

// Config describes an endpoint and one of its models. No field is read from the
// environment, so OPENAI_API_KEY has no effect.
type Config struct {
	// BaseURL is the address before /chat/completions or /embeddings. Its query is
	// sent with every call, and redirects are not followed. The default is
	// [DefaultBaseURL].
	BaseURL string
	// APIKey is sent as a bearer token. Leave it empty if the endpoint needs none.
	APIKey string
	// Model is the provider's name for the model.
	Model string
	// Timeout limits one call, including its time in the provider's queue. The
	// default is 2 minutes.
	Timeout time.Duration
	// ContextTokens limits a call's input and output together. The default is
	// 16,384. For an [Embedder] it limits each text, and the default is 512.
	ContextTokens int
	// MaxOutputTokens limits an answer, including any reasoning before it. The
	// default is 4,096. An [Embedder] ignores it.
	MaxOutputTokens int
	// Log is told when requests are adapted to the provider. It is never given a
	// key or a user's text. The zero value logs nothing.
	Log zerolog.Logger
}

package openai

import (
	"fmt"
	"time"

	"github.com/rs/zerolog"
)

// DefaultBaseURL is OpenAI's own endpoint.
const DefaultBaseURL = "https://api.openai.com/v1"

const (
	defaultTimeout         = 2 * time.Minute
	defaultLinkCheck       = 5 * time.Second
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
	// APIKeyFunc replaces APIKey, for a key that is rotated. It is asked for each
	// request, so it must be quick and safe for concurrent use.
	APIKeyFunc func() string
	// Model is the provider's name for the model.
	Model string
	// Timeout limits one call, including its time in the provider's queue. The
	// default is 2 minutes.
	Timeout time.Duration
	// LinkCheck paces the search for dead connections, which cuts off no slow answer.
	// A connection is pinged after twice this long in silence, and given up after about
	// five times this long with no sign of life. The default is 5 seconds.
	LinkCheck time.Duration
	// ContextTokens limits a call's input and output together. The default is
	// 16,384. For an [Embedder] it limits each text, and the default is 512.
	ContextTokens int
	// MaxOutputTokens limits an answer, including any reasoning before it. The
	// default is 4,096. An [Embedder] ignores it.
	MaxOutputTokens int
	// ExtraBody holds fields for the top level of each request, such as
	// "reasoning_effort". They replace those of the same name, and a nil value removes
	// one. The fields that [CheckExtraBody] refuses are ignored.
	ExtraBody map[string]any
	// Log is told when requests are adapted to the provider. It is never given a
	// key or a user's text. The zero value logs nothing.
	Log zerolog.Logger
}

// ownFields decide what is asked and what it may cost, so ExtraBody can't set them.
var ownFields = []string{"model", "messages", "input", "max_tokens", "max_completion_tokens", "n", "stream"}

// CheckExtraBody returns an error if extra has a field that [Config.ExtraBody] can't
// set: the model, the input, the output limit, "n" or "stream".
func CheckExtraBody(extra map[string]any) error {
	for _, name := range ownFields {
		if _, set := extra[name]; set {
			return fmt.Errorf("the field %q is retaind's to set", name)
		}
	}
	return nil
}

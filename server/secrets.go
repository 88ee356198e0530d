package server

import (
	"encoding/base64"
	"errors"
	"net/http"
	"strings"
	"sync"
	"unicode"

	"github.com/retaind/retaind/internal/env"
)

func (c Config) llmKey() env.Secret {
	return env.Secret{Variable: "RETAIND_LLM_API_KEY", Value: c.LLMAPIKey, File: c.LLMAPIKeyFile, Check: fitsHeader}
}

func (c Config) fallbackKey() env.Secret {
	return env.Secret{Variable: "RETAIND_LLM_FALLBACK_API_KEY", Value: c.LLMFallbackAPIKey, File: c.LLMFallbackAPIKeyFile, Check: fitsHeader}
}

func (c Config) embedKey() env.Secret {
	return env.Secret{Variable: "RETAIND_EMBED_API_KEY", Value: c.EmbedAPIKey, File: c.EmbedAPIKeyFile, Check: fitsHeader}
}

func (c Config) apiToken() env.Secret {
	return env.Secret{Variable: "RETAIND_API_TOKEN", Value: c.APIToken, File: c.APITokenFile, Check: fitsHeader}
}

func (c Config) webhookSecret() env.Secret {
	secret := env.Secret{Variable: "RETAIND_WEBHOOK_SECRET", Value: c.WebhookSecret, File: c.WebhookSecretFile}
	if c.WebhookURL != "" { // A secret that signs nothing stops no worker.
		secret.Check = isBase64
	}
	return secret
}

func (c Config) databaseURL() env.Secret {
	return env.Secret{Variable: "DATABASE_URL", Value: c.DatabaseURL, File: c.DatabaseURLFile}
}

func (s NATSConfig) token() env.Secret {
	return env.Secret{Variable: "NATS_TOKEN", Value: s.Token, File: s.TokenFile}
}

func (s NATSConfig) password() env.Secret {
	return env.Secret{Variable: "NATS_PASSWORD", Value: s.Password, File: s.PasswordFile}
}

// checkSecrets names each secret that can't be read or used.
func checkSecrets(secrets ...env.Secret) error {
	var problems []error
	for _, secret := range secrets {
		_, err := secret.Read()
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

// fitsHeader refuses what HTTP would not carry unchanged.
func fitsHeader(s string) error {
	if s != strings.TrimSpace(s) || strings.ContainsFunc(s, unicode.IsControl) {
		return errors.New("one line, with no control character, and no space or line break at either end")
	}
	return nil
}

func isBase64(s string) error {
	if _, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(s, "whsec_")); err != nil {
		return errors.New("base64, such as the output of `openssl rand -base64 32`")
	}
	return nil
}

// followToken returns a handler that is built anew whenever the token has changed.
// Requests under way finish on the old one.
func followToken(token func() string, build func(token string) http.Handler) http.Handler {
	var mu sync.Mutex
	builtFor := token()
	handler := build(builtFor)
	current := func() http.Handler {
		mu.Lock()
		defer mu.Unlock()
		if now := token(); now != builtFor {
			builtFor, handler = now, build(now)
		}
		return handler
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { current().ServeHTTP(w, r) })
}

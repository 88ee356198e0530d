package consumer

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
	"github.com/retaind/retaind/policy"
)

// A Webhook receives every outcome, signed as Standard Webhooks specifies.
type Webhook struct {
	URL string
	// Secret is base64, with or without the prefix "whsec_".
	Secret string
}

const (
	webhooksAtOnce = 8
	webhookTimeout = 10 * time.Second
	// leastSecretBytes is what Standard Webhooks asks for. A shorter secret still signs.
	leastSecretBytes = 24
)

type sender struct {
	url    string
	secret func() string
	client *http.Client
	log    zerolog.Logger
	// checked is the last secret whose length was checked.
	checked atomic.Value
}

func webhookKind(w *Worker) (*kind, error) {
	if !w.config.Rules.Webhooks {
		return nil, nil
	}
	s, err := newSender(w.config.Webhook, w.config.WebhookSecret, w.config.LinkCheck)
	if err != nil {
		return nil, err
	}
	s.log = w.log
	s.checkLength(s.secret())
	return &kind{slots: newSlots(w.config.Slots), tasks: exactly(webhooksAtOnce), round: s.round}, nil
}

func newSender(hook Webhook, secret func() string, check time.Duration) (*sender, error) {
	if secret == nil {
		secret = func() string { return hook.Secret }
	}
	if _, err := newSigner(secret()); err != nil {
		return nil, err
	}
	transport := http.DefaultTransport
	if usual, ok := transport.(*http.Transport); ok {
		// A timeout closes an HTTP/1.1 connection, but a dead HTTP/2 one would get every retry too.
		pinging := usual.Clone()
		pinging.HTTP2 = &http.HTTP2Config{SendPingTimeout: check, PingTimeout: check}
		transport = pinging
	}
	return &sender{url: hook.URL, secret: secret, client: &http.Client{
		Transport:     transport,
		Timeout:       webhookTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

func newSigner(secret string) (*standardwebhooks.Webhook, error) {
	signer, err := standardwebhooks.NewWebhook(secret)
	if err != nil || secret == "" {
		return nil, errors.New("RETAIND_WEBHOOK_SECRET must be base64, such as the output of `openssl rand -base64 32`")
	}
	return signer, nil
}

// checkLength warns of a short secret, once for each that the worker is given.
func (s *sender) checkLength(secret string) {
	key, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_")) // newSigner reports the error
	if s.checked.Swap(secret) != secret && len(key) < leastSecretBytes {
		s.log.Warn().Msgf("RETAIND_WEBHOOK_SECRET has fewer than %d bytes, so it may be guessed; use the output of `openssl rand -base64 32`", leastSecretBytes)
	}
}

func (s *sender) round(t *turn) error {
	s.checkLength(s.secret())
	var sending sync.WaitGroup
	for i, task := range t.Tasks {
		call := &persistence.Call{Tasks: t.Tasks[i : i+1]}
		t.Calls = append(t.Calls, call)
		sending.Go(func() {
			call.Failure = classify(t.ctx, s.send(t.ctx, task.Text))
		})
	}
	sending.Wait()
	return nil
}

func (s *sender) send(ctx context.Context, body string) error {
	var outcome memory.Outcome
	if err := json.Unmarshal([]byte(body), &outcome); err != nil {
		return fmt.Errorf("read the outcome: %w", err)
	}
	signer, err := newSigner(s.secret())
	if err != nil {
		return err
	}
	now := time.Now()
	signature, err := signer.Sign(outcome.ID, now, []byte(body))
	if err != nil {
		return fmt.Errorf("sign the outcome: %w", err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, strings.NewReader(body))
	if err != nil {
		return errors.New("RETAIND_WEBHOOK_URL is not a URL")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(standardwebhooks.HeaderWebhookID, outcome.ID)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)

	response, err := s.client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // the URL may hold a secret
	}
	if err != nil {
		return fmt.Errorf("the webhook did not answer: %w", err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // so that the connection is used again
	switch detail := fmt.Sprintf("the webhook answered HTTP %d", response.StatusCode); {
	case response.StatusCode/100 == 2:
		return nil
	case response.StatusCode == http.StatusGone: // It wants no more, so there is no retry.
		return &policy.Failure{Class: policy.Refused, Detail: detail + "; change or remove RETAIND_WEBHOOK_URL"}
	default:
		return &policy.Failure{Class: policy.Unavailable, Detail: detail, RetryAfter: retryAfter(response.Header.Get("Retry-After"))}
	}
}

// retryAfter reads that header, which holds seconds or a date. Anything else asks for no wait.
func retryAfter(header string) time.Duration {
	if at, err := http.ParseTime(header); err == nil {
		return max(time.Until(at), 0)
	}
	seconds, _ := strconv.ParseUint(header, 10, 32) // 0 if it is no number, and the largest if it is too large
	return time.Duration(seconds) * time.Second
}

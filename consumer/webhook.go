package consumer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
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
)

type sender struct {
	url    string
	secret func() string
	client *http.Client
}

func webhookKind(w *Worker) (*kind, error) {
	if !w.config.Rules.Webhooks {
		return nil, nil
	}
	s, err := newSender(w.config.Webhook, w.config.WebhookSecret, w.config.LinkCheck)
	if err != nil {
		return nil, err
	}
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
	return &sender{hook.URL, secret, &http.Client{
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

func (s *sender) round(t *turn) error {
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
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the webhook answered HTTP %d", response.StatusCode)
	}
	return nil
}

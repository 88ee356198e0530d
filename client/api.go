package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"go.opentelemetry.io/otel/propagation"

	"github.com/retaind/retaind/memory"
)

// An APIError is a refusal by the HTTP API, or by a proxy in front of it.
type APIError struct {
	Status  int    `json:"-"`
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (e *APIError) Error() string {
	return fmt.Sprintf("retaind answered %d: %s", e.Status, e.Message)
}

// Recall returns what bank remembers about a query, best first. An unknown bank
// remembers nothing.
func (c *Client) Recall(ctx context.Context, bank string, query memory.Query) ([]memory.Recalled, error) {
	var answer struct {
		Items []memory.Recalled `json:"items"`
	}
	err := c.search(ctx, bank, "/recall", query, &answer)
	return answer.Items, err
}

// Context returns what bank remembers as a block for a system prompt. Its text is
// empty if the bank remembers nothing.
func (c *Client) Context(ctx context.Context, bank string, query memory.ContextQuery) (memory.Context, error) {
	var answer memory.Context
	err := c.search(ctx, bank, "/context", query, &answer)
	return answer, err
}

// Reflect answers a question from what bank remembers, in one model call. If the model is
// down, paused or over budget, it fails at once with an [*APIError] whose Code says which.
func (c *Client) Reflect(ctx context.Context, bank string, question memory.Question) (memory.Reflection, error) {
	var answer memory.Reflection
	err := c.search(ctx, bank, "/reflect", question, &answer)
	return answer, err
}

// Flush ends the wait to batch for everything that bank has been sent, as at the end
// of a conversation. It returns before the work is done. Flushing after every turn
// costs as much as having no wait. [Event.Flush] does the same over NATS alone.
func (c *Client) Flush(ctx context.Context, bank string) error {
	if err := c.checkBank(bank); err != nil {
		return err
	}
	return c.call(ctx, http.MethodPost, c.bankPath(bank)+"/flush", nil, new(struct{}))
}

func (c *Client) search(ctx context.Context, bank, route string, query, answer any) error {
	if err := c.checkBank(bank); err != nil {
		return err
	}
	body, err := json.Marshal(query)
	if err != nil {
		return fmt.Errorf("encode the query: %w", err)
	}
	return c.call(ctx, http.MethodPost, c.bankPath(bank)+route, body, answer)
}

func (c *Client) call(ctx context.Context, method, path string, body []byte, answer any) error {
	return c.exchange(ctx, method, path, "application/json", bytes.NewReader(body), decodeInto(answer))
}

// exchange makes a request, and hands the body of a successful answer to read.
func (c *Client) exchange(ctx context.Context, method, path, contentType string, body io.Reader, read func(io.Reader) error) error {
	req, err := http.NewRequestWithContext(ctx, method, c.url+path, body)
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", contentType)
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(req.Header))
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode >= http.StatusMultipleChoices {
		refusal := struct {
			Error APIError `json:"error"`
		}{APIError{Status: resp.StatusCode, Message: http.StatusText(resp.StatusCode)}}
		_ = json.NewDecoder(io.LimitReader(resp.Body, 1<<16)).Decode(&refusal) // A proxy's page leaves the status text.
		return &refusal.Error
	}
	return read(resp.Body)
}

// decodeInto reads JSON into answer, unless that is nil.
func decodeInto(answer any) func(io.Reader) error {
	return func(body io.Reader) error {
		if answer == nil {
			return nil
		}
		if err := json.NewDecoder(body).Decode(answer); err != nil {
			return fmt.Errorf("read retaind's answer: %w", err)
		}
		return nil
	}
}

// pathSegment escapes dots too, or a name such as ".." would be a step up.
func pathSegment(name string) string {
	return strings.ReplaceAll(url.PathEscape(name), ".", "%2E")
}

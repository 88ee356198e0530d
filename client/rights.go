package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/retaind/retaind/memory"
)

// Forget deletes all that a bank holds. It needs admin access.
func (c *Client) Forget(ctx context.Context, bank string) (memory.Deleted, error) {
	return change[memory.Deleted](ctx, c, http.MethodDelete, bank, "", struct{}{})
}

// ForgetDocument deletes a document's events, and all that was learned from them.
func (c *Client) ForgetDocument(ctx context.Context, bank, id string) (memory.Deleted, error) {
	if id == "" {
		return memory.Deleted{}, errors.New("the document has no id")
	}
	return change[memory.Deleted](ctx, c, http.MethodDelete, bank, "/documents/"+pathSegment(id), struct{}{})
}

// DeleteEvent deletes an event and all that was learned from it. It stays deleted when a
// history that holds it is sent again. An id that the bank lacks is an [APIError] with status 404.
func (c *Client) DeleteEvent(ctx context.Context, bank, id string) (memory.Deleted, error) {
	if id == "" {
		return memory.Deleted{}, errors.New("the event has no id")
	}
	return change[memory.Deleted](ctx, c, http.MethodDelete, bank, "/events/"+pathSegment(id), struct{}{})
}

// DeleteFact deletes a fact, the text that it came from, and all that was learned from it.
func (c *Client) DeleteFact(ctx context.Context, bank string, id int64) (memory.Deleted, error) {
	return change[memory.Deleted](ctx, c, http.MethodDelete, bank, "/facts/"+strconv.FormatInt(id, 10), struct{}{})
}

// DeleteObservation is [Client.DeleteFact] for each of an observation's facts.
func (c *Client) DeleteObservation(ctx context.Context, bank string, id int64) (memory.Deleted, error) {
	return change[memory.Deleted](ctx, c, http.MethodDelete, bank, "/observations/"+strconv.FormatInt(id, 10), struct{}{})
}

// CorrectFact gives a fact another text. The text that it came from is no longer recalled.
func (c *Client) CorrectFact(ctx context.Context, bank string, id int64, text string) error {
	_, err := change[struct{}](ctx, c, http.MethodPatch, bank, "/facts/"+strconv.FormatInt(id, 10), map[string]string{"text": text})
	return err
}

// EstimateRebuild says what [Client.Rebuild] should cost, and whether one is running.
func (c *Client) EstimateRebuild(ctx context.Context, bank string) (memory.Rebuild, error) {
	return change[memory.Rebuild](ctx, c, http.MethodPost, bank, "/rebuild", map[string]bool{"dry_run": true})
}

// Rebuild has a bank derived again from its events, which costs model calls. It does not wait for that.
func (c *Client) Rebuild(ctx context.Context, bank string) (memory.Rebuild, error) {
	return change[memory.Rebuild](ctx, c, http.MethodPost, bank, "/rebuild", struct{}{})
}

func change[T any](ctx context.Context, c *Client, method, bank, route string, body any) (answer T, err error) {
	if err := c.checkBank(bank); err != nil {
		return answer, err
	}
	encoded, err := json.Marshal(body)
	if err == nil {
		err = c.call(ctx, method, c.bankPath(bank)+route, encoded, &answer)
	}
	return answer, err
}

// Export writes all that a bank holds to out, as JSON lines.
func (c *Client) Export(ctx context.Context, bank string, out io.Writer) error {
	if err := c.checkBank(bank); err != nil {
		return err
	}
	return c.download(ctx, c.bankPath(bank)+"/export", out)
}

// ExportTenant is [Client.Export] for all of a tenant's banks, in one file.
func (c *Client) ExportTenant(ctx context.Context, tenant string, out io.Writer) error {
	if err := memory.CheckTenant(tenant); err != nil {
		return err
	}
	return c.download(ctx, "/v1/tenants/"+pathSegment(tenant)+"/export", out)
}

func (c *Client) download(ctx context.Context, path string, out io.Writer) error {
	return c.exchange(ctx, http.MethodGet, path, "application/json", nil, func(answer io.Reader) error {
		if _, err := io.Copy(out, answer); err != nil {
			return fmt.Errorf("the export was cut short: %w", err)
		}
		return nil
	})
}

// Import stores an export in a bank that holds no events, wholly or not at all. It is safe to repeat.
func (c *Client) Import(ctx context.Context, bank string, file io.Reader) (imported memory.Imported, err error) {
	if err := c.checkBank(bank); err != nil {
		return imported, err
	}
	// The request would close a file that is the caller's.
	err = c.exchange(ctx, http.MethodPost, c.bankPath(bank)+"/import", "application/x-ndjson", io.NopCloser(file), decodeInto(&imported))
	return imported, err
}

package client

import (
	"context"
	"encoding/json"
	"net/http"
)

// A Setting is the value of a live setting that is in force.
type Setting struct {
	// Value is null if the client's key may not see it.
	Value json.RawMessage `json:"value"`
	// Level is where it comes from: "bank", "tenant", "fleet", "environment" or "default".
	Level string `json:"level"`
	// Own is what the bank or tenant itself sets, if anything. A tighter limit above it may be in force.
	Own json.RawMessage `json:"own"`
}

// Settings returns the settings in force for a bank, by name, such as "keep_for".
func (c *Client) Settings(ctx context.Context, bank string) (map[string]Setting, error) {
	return get[map[string]Setting](ctx, c, bank, "/settings")
}

// ChangeSettings makes all of the changes to a bank's settings, or none. A nil value clears
// a setting, and a duration is a string such as "5m" or "90d".
func (c *Client) ChangeSettings(ctx context.Context, bank string, changes map[string]any) error {
	_, err := change[struct{}](ctx, c, http.MethodPatch, bank, "/settings", changes)
	return err
}

// TenantSettings is [Client.Settings] for a tenant.
func (c *Client) TenantSettings(ctx context.Context, tenant string) (settings map[string]Setting, err error) {
	err = c.callTenant(ctx, http.MethodGet, tenant, "/settings", nil, &settings)
	return settings, err
}

// ChangeTenantSettings is [Client.ChangeSettings] for a tenant.
func (c *Client) ChangeTenantSettings(ctx context.Context, tenant string, changes map[string]any) error {
	body, err := json.Marshal(changes)
	if err != nil {
		return err
	}
	return c.callTenant(ctx, http.MethodPatch, tenant, "/settings", body, nil)
}

package client

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/retaind/retaind/memory"
)

// WithTenant makes every bank that the client is given one of a tenant's: "ana" then
// means "acme.ana". It publishes on retain.acme.ana, which the NATS permission
// retain.acme.> allows. The default is none, as is the empty name.
func WithTenant(tenant string) Option {
	return func(c *Client) { c.tenant = tenant }
}

// fullName returns the name that workers know a bank by.
func (c *Client) fullName(bank string) string {
	if c.tenant == "" {
		return bank
	}
	return c.tenant + "." + bank
}

func (c *Client) checkBank(bank string) error {
	if err := memory.CheckBank(bank); err != nil {
		return err
	}
	return memory.CheckBank(c.fullName(bank))
}

func (c *Client) bankPath(bank string) string { return "/v1/banks/" + pathSegment(c.fullName(bank)) }

// subject leaves a dot bare only if the client has a tenant. Permissions and filters that
// name a bank such as ann%2Elee count on its being one token.
func (c *Client) subject(bank string) string {
	if c.tenant == "" {
		return c.prefix + memory.EncodeBank(bank)
	}
	return c.prefix + memory.EncodeTenantBank(c.fullName(bank))
}

// A Key opens one bank. Give its Secret to [WithToken].
type Key struct {
	// ID is not secret, and is what [Client.RevokeKey] takes.
	ID string `json:"id"`
	// Secret is never shown again.
	Secret string `json:"key"`
}

// CreateKey makes a key for one bank, such as for one user's agent. The access is "read",
// "write" or "admin". The client's own token must have admin access to the bank.
func (c *Client) CreateKey(ctx context.Context, bank, access string) (Key, error) {
	if err := c.checkBank(bank); err != nil {
		return Key{}, err
	}
	body, err := json.Marshal(map[string]string{"bank": c.fullName(bank), "access": access})
	if err != nil {
		return Key{}, err
	}
	var key Key
	err = c.call(ctx, http.MethodPost, "/v1/keys", body, &key)
	return key, err
}

// RevokeKey ends a key, on every worker within five seconds.
func (c *Client) RevokeKey(ctx context.Context, id string) error {
	if id == "" {
		return errors.New("the key's id is empty")
	}
	return c.call(ctx, http.MethodDelete, "/v1/keys/"+pathSegment(id), nil, nil)
}

// ForgetTenant deletes all that the tenant's banks hold. Its keys, settings and usage stay.
// After an error, call it again to finish.
func (c *Client) ForgetTenant(ctx context.Context, tenant string) (gone memory.Deleted, err error) {
	err = c.callTenant(ctx, http.MethodDelete, tenant, "", nil, &gone)
	return gone, err
}

func (c *Client) callTenant(ctx context.Context, method, tenant, route string, body []byte, answer any) error {
	if err := memory.CheckTenant(tenant); err != nil {
		return err
	}
	return c.call(ctx, method, "/v1/tenants/"+pathSegment(tenant)+route, body, answer)
}

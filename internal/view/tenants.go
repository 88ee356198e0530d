package view

import (
	"time"

	"github.com/retaind/retaind/memory"
)

// A Scope is a set of banks: one bank, those of one tenant, or, if it is zero, the
// whole fleet. At most one field is set.
type Scope struct {
	Tenant string `json:"tenant,omitempty"`
	Bank   string `json:"bank,omitempty"`
}

// IsFleet reports whether the scope is every bank.
func (s Scope) IsFleet() bool { return s == Scope{} }

// Covers reports whether all of other lies within s.
func (s Scope) Covers(other Scope) bool {
	return s.IsFleet() || s == other || s.Tenant != "" && s.Tenant == memory.TenantOf(other.Bank)
}

func (s Scope) String() string {
	switch {
	case s.Bank != "":
		return `the bank "` + s.Bank + `"`
	case s.Tenant != "":
		return `the tenant "` + s.Tenant + `"`
	default:
		return "the whole fleet"
	}
}

// Tenant is a line of the list of tenants.
type Tenant struct {
	Tenant string `json:"tenant"`
	Banks  int64  `json:"banks"`
	Counts
	TokensToday int64   `json:"tokens_today"`
	CostToday   float64 `json:"cost_today"`
}

// KeyRequest asks for a new key.
type KeyRequest struct {
	Scope
	Access string `json:"access"`
	Name   string `json:"name,omitempty"`
}

// Key describes a key, without the secret.
type Key struct {
	ID string `json:"id"`
	KeyRequest
	// CreatedBy is the id of the key that made it, or empty for the fleet's token.
	CreatedBy string    `json:"created_by,omitempty"`
	CreatedAt time.Time `json:"created_at"`
}

// NewKey is the only answer that ever holds a key's secret.
type NewKey struct {
	Key
	Secret string `json:"key"`
	// Banks counts the banks with data that the key already opens.
	Banks int64 `json:"banks"`
}

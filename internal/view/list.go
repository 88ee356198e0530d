package view

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"
	"time"
)

// The sizes of a page.
const (
	DefaultLimit = 100
	MaxLimit     = 1000
)

// A List is one page of items. Next is the cursor of the page after it, and is
// empty on the last.
type List[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next"`
}

// A Filter picks a page of a list. A zero field picks everything, and each
// list reads only the fields that mean something to it.
type Filter struct {
	Tenant      string
	Bank        string
	State       string
	Kind        string
	Cause       string
	Document    string
	Observation int64
	Since       time.Time
	Until       time.Time
	// EachBank asks for the ledger's lines for each bank, instead of the fleet's totals.
	// EachTenant does so for each tenant, and EachModel for each model.
	EachBank, EachTenant, EachModel bool
	// IDs picks facts or observations, and Event the facts drawn from that event.
	IDs   []int64
	Event string
	// Name picks the banks whose name contains it, in upper or lower case.
	Name string
	// Held names the kinds whose queued operations get the state "held" instead.
	// Only the dashboard tells the two apart; see [Status.HeldKinds].
	Held []string

	Limit int
	After *Cursor
}

// FilterOf returns the filter that picks the banks of a scope.
func FilterOf(s Scope) Filter { return Filter{Tenant: s.Tenant, Bank: s.Bank} }

// A Cursor is the sort key of the last item of a page. Unlike an offset, it
// neither skips nor repeats an item when others come and go.
type Cursor struct {
	Number int64     `json:"n"`
	Texts  [3]string `json:"t"`
}

// ParseCursor reads [List.Next]. The empty string gives nil, the first page.
func ParseCursor(s string) (*Cursor, error) {
	if s == "" {
		return nil, nil
	}
	var c Cursor
	raw, err := base64.RawURLEncoding.DecodeString(s)
	if err != nil || json.Unmarshal(raw, &c) != nil || strings.Contains(strings.Join(c.Texts[:], ""), "\x00") {
		return nil, errors.New(`cursor must be the "next" of the page before`)
	}
	return &c, nil
}

func (c Cursor) String() string {
	raw, _ := json.Marshal(c) // numbers and strings always encode
	return base64.RawURLEncoding.EncodeToString(raw)
}

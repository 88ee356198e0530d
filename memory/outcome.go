package memory

import (
	"encoding/json"
	"time"
)

// An Outcome tells downstream stages what happened. Outcomes arrive at least
// once and in no order. They hold ids, counts and causes, and no remembered text.
type Outcome struct {
	ID string `json:"id"`
	// Type has two tokens, such as "retain.completed".
	Type string          `json:"type"`
	Bank string          `json:"bank_id"`
	Time time.Time       `json:"time"`
	Data json.RawMessage `json:"data"`
}

package view

import (
	"strings"
	"time"
)

// A Recovery is a time when Postgres was found to have gone back, by a failover or a restore.
type Recovery struct {
	Time time.Time `json:"time"`
	// Reapplied counts the changes that were made again. One may be a whole batch of events.
	Reapplied int64 `json:"reapplied"`
	// Lost says what could not be brought back.
	Lost []string `json:"lost"`
}

// String tells of the recovery in a sentence or two.
func (r Recovery) String() string {
	told := "Postgres went back in time. The workers made " + Plural(r.Reapplied, "change") + " again"
	if len(r.Lost) == 0 {
		return told + ", and nothing is lost."
	}
	return told + ", but not all is back: " + strings.Join(r.Lost, "; ") + "."
}

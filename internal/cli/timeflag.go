package cli

import (
	"time"

	"github.com/retaind/retaind/memory"
)

// A timeFlag is a flag that takes a time, or a duration that long ago.
type timeFlag time.Time

func (f *timeFlag) Set(s string) error {
	if ago, err := time.ParseDuration(s); err == nil {
		*f = timeFlag(time.Now().Add(-ago.Abs()))
		return nil
	}
	t, err := memory.ParseTime(s)
	*f = timeFlag(t)
	return err
}

func (f *timeFlag) String() string {
	if time.Time(*f).IsZero() {
		return ""
	}
	return time.Time(*f).Format(time.RFC3339)
}

func (*timeFlag) Type() string { return "time" }

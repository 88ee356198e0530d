package archive

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"strconv"
	"time"

	"github.com/retaind/retaind/policy"
)

// A hash is written in hex.
type hash []byte

func (h hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h), nil }

func (h *hash) UnmarshalText(text []byte) (err error) {
	if *h, err = hex.AppendDecode(nil, text); err != nil || len(*h) != 0 && len(*h) != 16 {
		return errors.New("a hash is 32 hex digits")
	}
	return nil
}

// bytea is the hash as Postgres reads it from JSON. An empty one is null.
func (h hash) bytea() any {
	if len(h) == 0 {
		return nil
	}
	return `\x` + hex.EncodeToString(h)
}

// nanos is a time on the broker's clock. Postgres has it as a number, which many readers
// of JSON would round, so a file has it as a time.
type nanos int64

func (n nanos) MarshalJSON() ([]byte, error) { return time.Unix(0, int64(n)).UTC().MarshalJSON() }

func (n *nanos) UnmarshalJSON(data []byte) error {
	number, err := strconv.ParseInt(string(data), 10, 64)
	if err != nil {
		var t time.Time
		err = t.UnmarshalJSON(data)
		number = t.UnixNano()
	}
	*n = nanos(number)
	return err
}

// A duration is a number of seconds in Postgres, and a string such as "5m0s" in a file.
type duration time.Duration

func (d duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

func (d *duration) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		text = string(data) + "s"
	}
	parsed, err := time.ParseDuration(text)
	if *d = duration(parsed); err != nil || parsed < 0 {
		return errors.New(`a duration is a string such as "5m", and is not negative`)
	}
	return nil
}

func (d *duration) interval() any {
	if d == nil {
		return nil
	}
	return strconv.FormatInt(time.Duration(*d).Microseconds(), 10) + " microseconds"
}

// zoned is the zone of a row's times. A file has it in the times themselves.
type zoned struct {
	UTCOffset int `json:"utc_offset,omitempty"`
}

func (z *zoned) moveInto(times ...*time.Time) {
	for _, t := range times {
		*t = t.In(time.FixedZone("", z.UTCOffset))
	}
	z.UTCOffset = 0
}

func offsetOf(t time.Time) int {
	_, offset := t.Zone()
	return offset
}

// work is a task that is not done. Its error is left out, since the provider's words are for the operator alone.
type work struct {
	// GaveUpAt is zero while it is pending.
	GaveUpAt time.Time    `json:"gave_up_at,omitzero"`
	Attempts int32        `json:"attempts"`
	Cause    policy.Class `json:"cause,omitempty"`
}

// workOf is a query for the work of the given kind on the row with the given id.
func workOf(kind policy.Kind, id string) string {
	return `(SELECT json_build_object('gave_up_at', gave_up_at, 'attempts', attempts, 'cause', cause)
		FROM tasks WHERE id = ` + id + ` AND kind = '` + string(kind) + `')`
}

// text is a JSON value as a string, which keeps its spelling. A null stays one.
func text(value json.RawMessage) any {
	if len(value) == 0 || string(value) == "null" {
		return nil
	}
	return string(value)
}

package pg

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestColumnsAreBoundByNameInAnyOrder(t *testing.T) {
	url := testenv.Database(t)
	pool, err := Open(t.Context(), func() string { return url }, time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()
	type written struct {
		First, Second string
		UTCOffset     int
		Never         time.Time
	}
	type read struct {
		Never         time.Time
		UTCOffset     int
		Second, First string
	}
	query := func(sql string) (got []read, err error) {
		sql, args := Rows([]written{{First: "a", Second: "b", UTCOffset: 8}}, sql)
		err = Run(t.Context(), pool, Bulk, time.Minute, func(tx *Tx) error {
			Each(tx, func(r read) { got = append(got, r) }, sql, args...)
			return nil
		})
		return got, err
	}

	got, err := query(`SELECT second, utc_offset, never, first FROM {rows} WHERE never IS NULL`)
	if want := []read{{First: "a", Second: "b", UTCOffset: 8}}; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
	if _, err := query(`SELECT first AS third FROM {rows}`); err == nil || !strings.Contains(err.Error(), "third") {
		t.Errorf("a column with no field gave %v", err)
	}
	if _, err := query(`SELECT 1 / (utc_offset - 8) AS utc_offset FROM {rows}`); err == nil {
		t.Error("a query that failed gave no error")
	}
}

package persistence

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func TestOutcomesNameEveryEventAndStaySmall(t *testing.T) {
	t.Parallel()
	for _, id := range []string{"1", strings.Repeat("x", 512), strings.Repeat("<", 512)} {
		var tx tx
		tx.reportEvents(endings{{bank: "ana"}: slices.Repeat([]string{id}, 600)})
		named := 0
		for _, o := range tx.outcomes {
			named += len(o.data["event_ids"].([]string))
			if encoded, _ := json.Marshal(o.data); len(encoded) > 17<<10 {
				t.Errorf("an outcome of %d bytes", len(encoded))
			}
		}
		if named != 600 {
			t.Errorf("%d events are named, want 600", named)
		}
	}
}

package kinds

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func TestOutcomesNameEveryEventAndStaySmall(t *testing.T) {
	t.Parallel()
	for _, id := range []string{"1", strings.Repeat("x", 512), strings.Repeat("<", 512)} {
		named := 0
		for ids := range OutcomeIDs(slices.Repeat([]string{id}, 600)) {
			named += len(ids)
			if encoded, _ := json.Marshal(map[string]any{"event_ids": ids}); len(encoded) > 17<<10 {
				t.Errorf("an outcome of %d bytes", len(encoded))
			}
		}
		if named != 600 {
			t.Errorf("%d events are named, want 600", named)
		}
	}
}

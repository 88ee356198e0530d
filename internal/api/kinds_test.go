package api_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/retaind/retaind/internal/view"
)

func TestTheContractListsEveryKindOfOperation(t *testing.T) {
	t.Parallel()
	var want []any
	for _, kind := range view.Kinds() {
		want = append(want, kind)
	}
	components := contract().Components
	for what, enum := range map[string][]any{
		"Operation": components.Schemas["Operation"].Value.Properties["kind"].Value.Enum,
		"Failure":   components.Schemas["Failure"].Value.Properties["kind"].Value.Enum,
		"Replay":    components.Schemas["Replay"].Value.Properties["kind"].Value.Enum,
	} {
		if diff := cmp.Diff(want, enum); diff != "" {
			t.Errorf("the kinds of %s (-policy +openapi.yaml):\n%s", what, diff)
		}
	}
	if diff := cmp.Diff(append(want, "probe"), components.Parameters["kind"].Value.Schema.Value.Enum); diff != "" {
		t.Errorf("the parameter kind (-policy +openapi.yaml):\n%s", diff)
	}
}

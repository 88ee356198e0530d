package api_test

import (
	"slices"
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
	failed := append(slices.Clone(want), "withheld")
	for schema, want := range map[string][]any{"Operation": want, "Failure": failed, "Replay": failed} {
		if diff := cmp.Diff(want, components.Schemas[schema].Value.Properties["kind"].Value.Enum); diff != "" {
			t.Errorf("the kinds of %s (-policy +openapi.yaml):\n%s", schema, diff)
		}
	}
	if diff := cmp.Diff(append(failed, "probe", "reflect"), components.Parameters["kind"].Value.Schema.Value.Enum); diff != "" {
		t.Errorf("the parameter kind (-policy +openapi.yaml):\n%s", diff)
	}
}

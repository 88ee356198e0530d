package consumer

import (
	"strings"
	"testing"

	"github.com/retaind/retaind/persistence"
)

func TestATenantsCopyOfAnOutcomeHasNoneOfTheProvidersWords(t *testing.T) {
	t.Parallel()
	body := []byte(`{"id": "1", "data": {"cause": "misconfigured", "error": "401 for org-17"}}`)
	for typ, keeps := range map[string]bool{"consolidation.failed": false, "mental_model.failed": false, "retain.rejected": true} {
		messages := new(broker).outcomeMessages([]persistence.Unsent{{Bank: "acme.ana", Type: typ, Body: body, ForTenant: true}})
		original, copied := string(messages[0].Data), string(messages[1].Data)
		if original != string(body) || strings.Contains(copied, "org-17") != keeps || !strings.Contains(copied, "misconfigured") {
			t.Errorf("%s went out as %s and %s", typ, original, copied)
		}
	}
}

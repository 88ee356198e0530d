package consumer

import (
	"encoding/json"

	"github.com/nats-io/nats.go"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence"
)

// outcomeMessages returns the messages that carry some outcomes.
//
// Each goes out with its bank as one token, which subscribers' filters count on. No
// permission can pick a tenant out of such a token. So a tenant that has been given a key
// or a setting also gets a copy, whose subject has the dot after the tenant bare. The copy
// has the same id, so a subscriber that takes both drops it as it does any repeat.
func (b *broker) outcomeMessages(outcomes []persistence.Unsent) []*nats.Msg {
	messages := make([]*nats.Msg, 0, len(outcomes))
	for _, o := range outcomes {
		prefix, bank := b.names.Outcome()+o.Type+".", memory.EncodeBank(o.Bank)
		messages = append(messages, &nats.Msg{Subject: prefix + bank, Data: o.Body})
		if dotted := memory.EncodeTenantBank(o.Bank); o.ForTenant && dotted != bank {
			messages = append(messages, &nats.Msg{Subject: prefix + dotted, Data: withoutProviderError(o)})
		}
	}
	return messages
}

// withoutProviderError empties the provider's words, which may name the operator's account
// or hosts. The error of a rejection is about the tenant's own message, and stays.
func withoutProviderError(o persistence.Unsent) []byte {
	var outcome memory.Outcome
	var data map[string]json.RawMessage
	if o.Type == "retain.rejected" || json.Unmarshal(o.Body, &outcome) != nil || json.Unmarshal(outcome.Data, &data) != nil || data["error"] == nil {
		return o.Body
	}
	data["error"] = json.RawMessage(`""`)
	outcome.Data, _ = json.Marshal(data) // What has just been decoded always encodes.
	body, _ := json.Marshal(outcome)
	return body
}

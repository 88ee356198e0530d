package api_test

import (
	"strings"
	"testing"

	"github.com/retaind/retaind/memory"
)

func TestAReadKeyMayReflectAndIsToldWhyItGetsNoAnswer(t *testing.T) {
	c := start(t, token)
	const ana, question = "/v1/banks/acme.ana", `{"q": "Who plays the cello?"}`
	fleet, reader := bearer(token), bearer(c.key("bank", "acme.ana", "read").Secret)
	c.expect(200, `{"text":"","items":[]}`, "POST "+ana+"/reflect", question, reader...)
	c.Retain("acme.ana", `{"id": "m-1", "name": "Ana", "content": "I play the cello."}`)
	c.Retain("acme.ana", `{"id": "m-2", "name": "Ana", "content": "I like tea.", "tags": ["food"]}`)
	c.Settle()

	answer := ask[memory.Reflection](c, "POST "+ana+"/reflect", question, reader...)
	if !strings.Contains(answer.Text, "cello") || len(answer.Items) == 0 {
		t.Errorf("got %+v", answer)
	}
	for _, item := range answer.Items {
		same(t, item.Sources[0].EventID, "m-1")
	}
	if tagged := ask[memory.Reflection](c, "POST "+ana+"/reflect", `{"q": "Who plays the cello?", "tags": ["food"]}`, reader...); strings.Contains(tagged.Text, "cello") {
		t.Errorf("a tag did not narrow the answer: %+v", tagged)
	}
	c.expect(200, `"calls":2`, "GET "+ana+"/usage?kind=reflect", "", reader...)
	c.expect(400, "send a question", "POST "+ana+"/reflect", `{"q": " "}`, reader...)

	c.expect(200, "", "PATCH /v1/tenants/acme/settings", `{"paused": true}`, fleet...)
	c.expect(503, `"paused"`, "POST "+ana+"/reflect", question, reader...)
	c.expect(200, "", "PATCH /v1/tenants/acme/settings", `{"paused": null, "daily_tokens": 50}`, fleet...)
	c.expect(429, `"over_budget"`, "POST "+ana+"/reflect", question, reader...)
	c.expect(200, "", "POST /v1/pause", "", fleet...)
	c.expect(503, "whole fleet", "POST "+ana+"/reflect", question, reader...)
	c.expect(200, `"calls":2`, "GET "+ana+"/usage?kind=reflect", "", reader...)
}

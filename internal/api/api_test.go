package api_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/retaind/retaind/internal/api/apitest"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/internal/view"
	"github.com/retaind/retaind/memory"
)

func TestAnyTextCanNameABankAnEventOrADocument(t *testing.T) {
	c := start(t, "")
	names := []string{"*", ">", "a/b", "a%2Fb", "/", "..", ".", "a.b", "John Zhang", "张曼婷", "a+b?c#d", "'; --", "\x1b[2J\nx", "events"}
	for i, name := range names {
		id, _ := json.Marshal(name)
		c.expect(202, "ids", "POST /v1/banks/"+segment(name)+"/retain",
			fmt.Sprintf(`{"id": %s, "document_id": %[1]s, "content": "My locker is number %d."}`, id, i))
	}
	c.Settle()
	same(t, len(ask[view.List[view.Bank]](c, "GET /v1/banks", "").Items), len(names))
	for i, name := range names {
		bank, want := "/v1/banks/"+segment(name), fmt.Sprintf("number %d.", i)
		same(t, ask[view.Status](c, "GET "+bank, "").Bank, name)
		recalled := ask[view.List[memory.Recalled]](c, "GET "+bank+"/recall?q=locker", "").Items
		if len(recalled) != 1 || !strings.Contains(recalled[0].Text, want) {
			t.Fatalf("bank %q recalls %+v", name, recalled)
		}
		id := segment(name)
		c.expect(200, want, "GET "+bank+"/events/"+id, "")
		c.expect(200, `"events":1`, "DELETE "+bank+"/documents/"+id, "")
	}
	same(t, ask[view.List[view.Bank]](c, "GET /v1/banks", "").Items, nil)
}

func TestRetainAnswersWithTheIDsThatAreStored(t *testing.T) {
	c := start(t, "")
	var last view.Retained
	want := map[string]string{}
	for _, message := range []struct {
		body, mediaType string
		contents        []string
	}{
		{"I like tea.", "application/x-www-form-urlencoded", []string{"I like tea."}},
		{"[aside] I hum.", "text/plain", []string{"[aside] I hum."}},
		{`{"items": [{"content": "One."}, {}, {"id": "two", "content": "Two."}]}`, "application/json", []string{"One.", "Two."}},
		{`{"messages": [{"role": "system", "content": "Be kind."}, {"role": "user", "content": "I sing."}]}`, "", []string{"I sing."}},
	} {
		last = ask[view.Retained](c, "POST /v1/banks/ana/retain", message.body, "Content-Type", message.mediaType)
		if len(last.IDs) != len(message.contents) {
			t.Fatalf("%s: ids %q", message.body, last.IDs)
		}
		for i, id := range last.IDs {
			want[id] = message.contents[i]
		}
		for _, rejected := range last.Rejected {
			want[rejected.ID] = "{}"
		}
	}
	testenv.Eventually(t, "all to be stored", func() bool { return ask[view.Status](c, "GET /v1/status", "").StoredThrough >= last.Sequence })
	same(t, len(want), 6)
	for id, content := range want {
		same(t, ask[view.Event](c, "GET /v1/banks/ana/events/"+segment(id), "").Content, content)
	}
}

func TestBrokerNeverHidesARetainThatReusesAnID(t *testing.T) {
	c := start(t, "")
	retain := func(content string) {
		c.expect(202, "m-1", "POST /v1/banks/ana/retain", `{"id": "m-1", "content": "`+content+`"}`, "Nats-Msg-Id", "m-1")
		c.Settle()
	}
	retain("I like tea.")
	retain("I like coffee.")
	c.expect(200, "id_conflict", "GET /v1/banks/ana/events?state=rejected", "")
	c.expect(200, `"events":1`, "DELETE /v1/banks/ana", "")
	retain("I like tea.")
	c.expect(200, "I like tea.", "GET /v1/banks/ana/events/m-1", "")
}

func TestAListThatIsPostedAgainErasesNothing(t *testing.T) {
	c := start(t, "")
	const list = `{"document_id": "d", "update_mode": "replace", "items": [{"id": "jam", "content": "I like jam."}]}`
	for _, body := range []string{list, `{"document_id": "d", "id": "rum", "content": "I like rum."}`, list} {
		ask[view.Retained](c, "POST /v1/banks/ana/retain", body)
		c.Settle()
	}
	same(t, ask[view.Event](c, "GET /v1/banks/ana/events/rum", "").Content, "I like rum.")
}

func TestABodyTakesDatesAndQueryAsTheQueryStringDoes(t *testing.T) {
	c := start(t, "")
	c.Retain("ana", `{"items": ["I like tea.", "I play chess."], "timestamp": "2026-02-01"}`)
	c.Settle()
	for body, want := range map[string]int{
		`{"query": "tea", "since": "2026-01-01", "until": null}`: 1, `{"query": "tea", "until": "2026-01-01"}`: 0, `{"since": 1800000000}`: 0,
	} {
		same(t, len(ask[view.List[memory.Recalled]](c, "POST /v1/banks/ana/recall", body).Items), want)
	}
	same(t, len(ask[view.List[memory.Recalled]](c, "GET /v1/banks/ana/recall?query=tea", "").Items), 1)
	c.expect(200, `"question":"Who?"`, "PUT /v1/banks/ana/mental-models/me", `{"query": "Who?"}`)
	c.expect(200, `"total":0`, "POST /v1/replay", `{"since": "2026-01-01"}`)
}

func TestReplayReopensOnlyWhatItIsAskedTo(t *testing.T) {
	c := start(t, "")
	c.Retain("ana", apitest.Refused)
	c.Retain("bob", apitest.Refused)
	c.Settle()
	c.expect(200, `"extraction":"gave_up","cause":"refused"`, "GET /v1/banks/ana/events?state=gave_up&since=2020-01-01", "")
	c.Relent()
	c.expect(200, `"total":2`, "POST /v1/replay", `{"dry_run": true}`)
	c.expect(200, `"total":0`, "POST /v1/replay", `{"cause": "bad_output"}`)
	c.expect(200, `"total":0`, "POST /v1/replay", `{"kind": "webhook"}`)
	c.expect(200, `"total":0`, "POST /v1/replay", `{"until": "2020-01-01T00:00:00Z"}`)
	c.expect(400, "needs a bank", "POST /v1/replay", `{"event_id": "m-1"}`)
	c.expect(200, `"total":0`, "POST /v1/banks/ana/replay", `{"event_id": "another"}`)
	c.expect(200, `"total":1`, "POST /v1/banks/ana/replay", `{"cause": "refused"}`)
	c.Settle()
	same(t, c.Status("ana").Events, view.EventCounts{Ingested: 1})
	same(t, c.Status("bob").Events, view.EventCounts{Ingested: 1, GaveUp: 1})
}

func TestBadRequestsAreExplainedAndChangeNothing(t *testing.T) {
	c := start(t, "")
	c.Retain("ana", "I like tea.")
	c.Settle()
	before := c.Status("").Counts

	const ana = "/v1/banks/ana"
	for _, bad := range []struct {
		status              int
		line, body, mention string
	}{
		{400, "GET /v1/banks/a%00", "", "NUL"},
		{400, "GET /v1/banks/" + strings.Repeat("x", 257), "", "256"},
		{400, "GET " + ana + "/events/%FF", "", "UTF-8"},
		{400, "GET " + ana + "/events?cause=%00", "", "cause"},
		{400, "GET " + ana + "/events?state=done", "", "gave_up"},
		{400, "GET " + ana + "/events?status=pending", "", "state, cause"},
		{400, "GET " + ana + "/events?state=pending&state=rejected", "", "once"},
		{400, "GET " + ana + "/events?since=yesterday", "", "since"},
		{400, "GET " + ana + "/events?limit=-1", "", "limit"},
		{400, "GET " + ana + "/events?cursor=x", "", "cursor"},
		{400, "GET /v1/banks?cursor=" + view.Cursor{Texts: [3]string{"\x00"}}.String(), "", "cursor"},
		{400, "GET /v1/activity?minutes=9999", "", "1440"},
		{400, "GET " + ana + "/recall?q=%zz", "", "percent-encode"},
		{400, "GET " + ana + "/recall?since=2026-02-01&until=2026-01-01", "", "before"},
		{400, "POST " + ana + "/recall", `{"q": "\u0000"}`, "NUL"},
		{400, "POST " + ana + "/recall", "{\"q\": \"\xff\"}", "UTF-8"},
		{400, "POST " + ana + "/recall", `{"text": "tea"}`, "q, limit"},
		{400, "POST " + ana + "/recall", `{"q": "tea", "query": "gin"}`, "only one"},
		{400, "POST " + ana + "/recall", `{"limit": "5"}`, "limit has the wrong type"},
		{400, "POST " + ana + "/recall", `{"since": "May"}`, "since: "},
		{400, "GET " + ana + "/recall?types=events", "", "any of observation, fact, event"},
		{400, "POST " + ana + "/context", `{"limit": 5}`, "q, max_tokens and tags"},
		{400, "POST " + ana + "/context", `{"max_tokens": -1}`, "0 or more"},
		{400, "POST " + ana + "/recall", `{} {}`, "not JSON"},
		{413, "POST " + ana + "/recall", strings.Repeat(" ", 65<<10), "too_large"},
		{400, "POST " + ana + "/retain", `{"content": `, "invalid_json"},
		{400, "POST " + ana + "/retain", `{"bank_id": "bob", "content": "Hello."}`, "bank"},
		{413, "POST " + ana + "/retain", strings.Repeat("x", int(c.MaxPayload)+1), "too_large"},
		{400, "POST /v1/replay?dry_run=true", "", "dry_run"},
		{400, "POST /v1/replay", `{"dryrun": true}`, "dry_run"},
		{400, "POST /v1/replay", `{"cause": "refusal"}`, "refused"},
		{400, "POST /v1/pause", `{"bank": "ana"}`, "bank"},
		{400, "PUT " + ana + "/mental-models/m", `{"question": " "}`, "question"},
		{400, "PUT " + ana + "/mental-models/" + strings.Repeat("m", 129), `{"question": "Why?"}`, "128"},
		{400, "DELETE " + ana + "?document_id=d", "", "document_id"},
		{400, "DELETE " + ana, `{"document_id": "d"}`, "document_id"},
		{404, "DELETE " + ana + "/documents/", "", "no_such_route"},
		{404, "DELETE " + ana + "/documents/..", "", "no_such_route"},
		{404, "GET /v1/nothing", "", "openapi.yaml"},
		{405, "GET /v1/wake", "", "POST"},
	} {
		c.expect(bad.status, bad.mention, bad.line, bad.body)
	}
	c.Settle()
	same(t, c.Status("").Counts, before)
}

func TestOutagesAreNamedAndRetainOutlastsPostgres(t *testing.T) {
	c := start(t, "")
	c.expect(200, "ok", "GET /readyz", "")

	c.Postgres.Cut()
	c.expect(503, "Postgres", "GET /readyz", "")
	c.expect(503, "Postgres", "GET /v1/banks", "")
	c.expect(503, "Postgres", "GET /", "")
	c.expect(200, "ok", "GET /livez", "")
	c.expect(202, "m-1", "POST /v1/banks/ana/retain", `{"id": "m-1", "content": "I like tea."}`)
	c.Postgres.Restore()
	testenv.Eventually(t, "the event to be stored", func() bool {
		status, _ := c.send("GET /v1/banks/ana/events/m-1", "")
		return status == http.StatusOK
	})

	c.NATS.Cut()
	testenv.Eventually(t, "the worker to miss NATS", func() bool {
		status, _ := c.send("GET /readyz", "")
		return status == http.StatusServiceUnavailable
	})
	c.expect(503, "NATS", "GET /v1/status", "")
	c.expect(503, "NATS", "POST /v1/banks/ana/retain", "I like coffee.")
	c.expect(200, "NATS does not answer", "GET /", "")
	c.expect(200, "I like tea.", "GET /v1/banks/ana/events/m-1", "")
	c.NATS.Restore()
}

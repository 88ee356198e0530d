package api_test

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/retaind/retaind/internal/api"
	"github.com/retaind/retaind/internal/api/apitest"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/internal/view"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// contract is openapi.yaml with its objects closed, so that a field which it
// leaves out fails too. The file leaves them open, for fields to be added.
var contract = sync.OnceValue(func() *openapi3.T {
	loader := openapi3.NewLoader()
	doc, err := loader.LoadFromFile("openapi.yaml")
	if err == nil {
		err = doc.Validate(loader.Context)
	}
	if err != nil {
		panic(err)
	}
	for _, schema := range doc.Components.Schemas {
		schema.Value.WithoutAdditionalProperties()
	}
	return doc
})

// A caller holds every answer that it gets to the contract.
type caller struct {
	*apitest.Rig
	t *testing.T
	// succeeded has the operations that gave a 2xx, with items if they list any.
	succeeded map[string]bool
}

func start(t *testing.T, token string) *caller {
	t.Helper()
	t.Parallel()
	return &caller{apitest.Start(t, token), t, map[string]bool{}}
}

// send takes a line such as "GET /v1/status", and pairs of header names and values.
func (c *caller) send(line, body string, header ...string) (int, []byte) {
	c.t.Helper()
	method, target, _ := strings.Cut(line, " ")
	req, err := http.NewRequestWithContext(c.t.Context(), method, c.URL+target, strings.NewReader(body))
	if err != nil {
		c.t.Fatal(err)
	}
	for pair := range slices.Chunk(header, 2) {
		if req.Header.Set(pair[0], pair[1]); pair[0] == "Host" {
			req.Host = pair[1]
		}
	}
	resp, err := c.Transport.RoundTrip(req)
	if err != nil {
		c.t.Fatal(err)
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err != nil {
		c.t.Fatal(err)
	}
	if operation := findOperation(method, req.URL.EscapedPath()); operation != nil {
		c.conform(line, operation, resp, answer)
	}
	return resp.StatusCode, answer
}

func findOperation(method, path string) *openapi3.Operation {
	for template, item := range contract().Paths.Map() {
		if slices.EqualFunc(strings.Split(template, "/"), strings.Split(path, "/"), func(want, got string) bool {
			return want == got || strings.HasPrefix(want, "{")
		}) {
			return item.GetOperation(method)
		}
	}
	return nil
}

func (c *caller) conform(line string, operation *openapi3.Operation, resp *http.Response, answer []byte) {
	c.t.Helper()
	promised := operation.Responses.Status(resp.StatusCode)
	if promised == nil {
		promised = operation.Responses.Default()
	} else if !bytes.Contains(answer, []byte(`"items":[]`)) {
		c.succeeded[operation.OperationID] = true
	}
	mediaType := resp.Header.Get("Content-Type")
	switch content := promised.Value.Content.Get(mediaType); {
	case content == nil && (len(answer) > 0 || len(promised.Value.Content) > 0):
		c.t.Errorf("%s: the contract has no %d of type %q", line, resp.StatusCode, mediaType)
	case mediaType == "application/json":
		var value any
		err := json.Unmarshal(answer, &value)
		if err == nil {
			err = content.Schema.Value.VisitJSON(value)
		}
		if err != nil {
			c.t.Errorf("%s breaks the contract: %v", line, err)
		}
	}
}

// ask expects success.
func ask[T any](c *caller, line, body string, header ...string) (answer T) {
	c.t.Helper()
	status, raw := c.send(line, body, header...)
	if status/100 != 2 || json.Unmarshal(raw, &answer) != nil {
		c.t.Fatalf("%s: %d %s", line, status, raw)
	}
	return answer
}

// expect checks the status, and that the answer mentions something.
func (c *caller) expect(status int, mention, line, body string, header ...string) {
	c.t.Helper()
	if got, raw := c.send(line, body, header...); got != status || !bytes.Contains(raw, []byte(mention)) {
		c.t.Errorf("%.100s %q: got %d %.300s, want %d with %q", line, header, got, raw, status, mention)
	}
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func segment(name string) string { return strings.ReplaceAll(url.PathEscape(name), ".", "%2E") }

func TestContractHasExactlyTheRoutesAndTheirParameters(t *testing.T) {
	t.Parallel()
	documented := map[string][]string{}
	for path, item := range contract().Paths.Map() {
		for method, operation := range item.Operations() {
			var names []string
			for _, parameter := range operation.Parameters {
				names = append(names, parameter.Value.Name)
			}
			documented[method+" "+path] = names
		}
	}
	served := api.Routes()
	maps.Copy(served, map[string][]string{"GET /livez": nil, "GET /readyz": nil, "GET /metrics": nil, "GET /openapi.yaml": nil})
	same(t, documented, served)
}

func TestEveryRouteAnswersAsTheContractSays(t *testing.T) {
	c := start(t, "")
	const ana = "/v1/banks/ana"
	c.expect(200, "Where", "PUT "+ana+"/mental-models/home", `{"question": "Where does Ana live?"}`)
	c.expect(202, "no_content", "POST "+ana+"/retain", `{"document_id": "chat", "name": "Ana", "tags": ["profile"], "metadata": {"app": "web"}, "items": [
		{"id": "m-1", "content": "I live in Porto.", "timestamp": "2025-01-01T09:00:00Z"},
		{"id": "m-2", "content": "I live in Lisbon.", "timestamp": "2026-05-30T09:00:00+01:00"}, {"id": "m-3"}]}`)
	c.Settle()
	c.Retain("ana", apitest.Refused)
	c.Settle()
	c.expect(200, `"paused":true`, "POST /v1/pause", "")
	c.Retain("ana", "I have a cat.")
	testenv.Eventually(t, "the event to be stored", func() bool { return c.Status("ana").Events.Pending == 1 })

	key := ask[view.NewKey](c, "POST /v1/keys", `{"tenant": "acme", "access": "read", "name": "reports"}`)
	fact, observation := c.newest(ana, "facts"), c.newest(ana, "observations")
	for path, item := range contract().Paths.Map() {
		if item.Get == nil {
			continue
		}
		path = strings.NewReplacer("facts/{id}", fact, "observations/{id}", observation).Replace(path)
		path = strings.NewReplacer("{tenant}", "acme", "{bank}", "ana", "{id}", "m-1", "{name}", "home").Replace(path)
		c.expect(200, "", "GET "+path, "")
		for _, parameter := range item.Get.Parameters {
			for _, choice := range parameter.Value.Schema.Value.Enum {
				c.expect(200, "items", "GET "+path+"?"+parameter.Value.Name+"="+choice.(string), "")
			}
		}
	}
	c.expect(200, "Lisbon", "GET "+ana+"/observations?ids=0,"+strings.Replace(observation, "observations/", "1&ids=", 1), "")
	c.expect(200, `"items":[]`, "GET "+ana+"/observations?ids=", "")
	c.expect(400, "whole numbers", "GET "+ana+"/observations?ids=one", "")
	c.expect(200, "Lisbon", "POST "+ana+"/recall", `{"q": "lisbon", "tags": ["profile"]}`)
	c.expect(200, `"type":"event"`, "GET "+ana+"/recall?q=cat&types=fact,event&types=observation", "")
	c.expect(200, `"type":"event"`, "POST "+ana+"/recall", `{"q": "cat", "types": ["event"]}`)
	c.expect(200, `"type":"mental_model"`, "POST "+ana+"/context", `{"q": "Do I have a cat?", "max_tokens": 500}`)
	c.expect(202, "requested", "POST "+ana+"/consolidate", "")
	c.expect(202, "requested", "POST "+ana+"/flush", "")
	c.expect(202, `"ids":[],"rejected":[]`, "POST "+ana+"/retain", `{"flush": true}`)
	for _, scope := range []string{ana, "/v1"} {
		c.expect(200, "bank_id", "GET "+scope+"/outcomes?after=0&wait=25", "")
		c.expect(200, "woken", "POST "+scope+"/wake", "")
		c.expect(200, `"total":1`, "POST "+scope+"/replay", `{"dry_run": true}`)
	}
	for _, scope := range []string{ana, "/v1/tenants/acme", "/v1"} {
		c.expect(200, `"own":9`, "PATCH "+scope+"/settings", `{"max_in_flight": 9}`)
	}
	c.expect(204, "", "DELETE /v1/keys/"+key.ID, "")
	c.expect(200, `"events":0`, "DELETE /v1/tenants/acme", "")
	c.expect(200, `"paused":false`, "POST /v1/resume", "")
	c.expect(200, "Lisbon", "POST "+ana+"/reflect", `{"q": "Where does Ana live?", "tags": ["profile"]}`)
	c.useEveryDataRight(ana)
	c.expect(204, "", "DELETE "+ana+"/mental-models/home", "")
	c.expect(404, "not_found", "DELETE "+ana+"/mental-models/home", "")
	c.expect(404, "not_found", "GET "+ana+"/mental-models/home", "")
	c.expect(200, `"events":2`, "DELETE "+ana+"/documents/chat", "")
	c.expect(200, `"events":2`, "DELETE "+ana, "")
	c.expect(404, "not_found", "GET "+ana+"/events/m-1", "")

	for path, item := range contract().Paths.Map() {
		for method, operation := range item.Operations() {
			if !c.succeeded[operation.OperationID] {
				t.Errorf("%s %s never gave a full answer", method, path)
			}
		}
	}
}

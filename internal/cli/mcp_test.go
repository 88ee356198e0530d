package cli

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/retaind/retaind/client"
	"github.com/retaind/retaind/internal/api/apitest"
	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/internal/view"
)

// withKey is the transport of a host that was given a key.
type withKey struct {
	*http.Transport
	key string
}

func (k withKey) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+k.key)
	return k.Transport.RoundTrip(r)
}

func mcpOverHTTP(_ *testing.T, rig *apitest.Rig, bank, key string) mcp.Transport {
	return &mcp.StreamableClientTransport{
		Endpoint: rig.URL + "/mcp/" + pathSegment(bank), HTTPClient: &http.Client{Transport: withKey{rig.Transport, key}},
	}
}

func mcpOverStdio(t *testing.T, rig *apitest.Rig, bank, key string) mcp.Transport {
	self, err := os.Executable()
	mustNotFail(t, err)
	cmd := exec.Command(self, "mcp", "--bank", bank)
	cmd.Env = []string{beRetaind + "=1", "RETAIND_URL=" + rig.URL, "RETAIND_API_TOKEN=" + key}
	return &mcp.CommandTransport{Command: cmd}
}

// A host is the official MCP client.
type host struct {
	*mcp.ClientSession
	t *testing.T
}

func connectHost(t *testing.T, transport mcp.Transport, protocol string) host {
	t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: protocol})
	mustNotFail(t, err)
	t.Cleanup(func() { mustNotFail(t, session.Close()) })
	return host{session, t}
}

// use returns a tool's text, or its error after "error: ".
func (h host) use(tool, arguments string) string {
	result, err := h.CallTool(h.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	if err != nil {
		return "error: " + err.Error()
	}
	text := result.Content[0].(*mcp.TextContent).Text
	if result.IsError {
		return "error: " + text
	}
	return text
}

func (h host) expect(tool, arguments string, mentions ...string) string {
	h.t.Helper()
	text := h.use(tool, arguments)
	for _, mention := range mentions {
		if !strings.Contains(text, mention) {
			h.t.Errorf("%s %s does not mention %q: %s", tool, arguments, mention, text)
		}
	}
	return text
}

func (h host) expectTools(want ...string) {
	h.t.Helper()
	listed, err := h.ListTools(h.t.Context(), nil)
	mustNotFail(h.t, err)
	var got []string
	for _, tool := range listed.Tools {
		got = append(got, tool.Name)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		h.t.Errorf("the tools are %v, want %v", got, want)
	}
}

func keyFor(t *testing.T, rig *apitest.Rig, bank, access string) string {
	t.Helper()
	c, err := client.New(nil, client.WithURL(rig.URL), client.WithToken("s3cret"), client.WithHTTPClient(&http.Client{Transport: rig.Transport}))
	mustNotFail(t, err)
	key, err := c.CreateKey(t.Context(), bank, access)
	mustNotFail(t, err)
	return key.Secret
}

func TestAnMCPClientRetainsRecallsAndForgetsOverBothTransports(t *testing.T) {
	t.Parallel()
	rig := apitest.Start(t, "s3cret")
	rig.Retain("other", "I play the tuba.")
	for name, transport := range map[string]func(*testing.T, *apitest.Rig, string, string) mcp.Transport{"HTTP": mcpOverHTTP, "stdio": mcpOverStdio} {
		for _, protocol := range []string{"2026-07-28", "2025-06-18"} {
			t.Run(name+" "+protocol, func(t *testing.T) {
				bank := "acme.../" + name + " " + protocol
				writer := connectHost(t, transport(t, rig, bank, keyFor(t, rig, bank, "write")), protocol)
				writer.expectTools("context", "forget", "recall", "reflect", "retain")
				var retained view.Retained
				mustNotFail(t, json.Unmarshal([]byte(writer.use("retain", `{"content": "I play the cello.", "name": "Ana"}`)), &retained))
				writer.expect("retain", `{"content": "I like tea.", "id": "..", "document_id": "a/b"}`, `".."`)
				writer.expect("retain", `{"content": " "}`, "error: no_content")
				writer.expect("retain", `{"content": "I am lost.", "bank_id": "other"}`, "error: ", "bank_id")
				writer.expect("recall", `{"q": "tuba", "bank": "other"}`, "error: ", "bank")
				writer.expect("forget", `{}`, "error: give exactly one")
				rig.Settle()

				reader := connectHost(t, transport(t, rig, bank, keyFor(t, rig, bank, "read")), protocol)
				reader.expectTools("context", "recall", "reflect")
				reader.expect("forget", `{"document_id": "a/b"}`, "error: ", "unknown tool")
				reader.expect("recall", `{"q": "cello"}`, "cello", retained.IDs[0])
				reader.expect("recall", `{"q": "tuba"}`, `"items":[]`)
				reader.expect("context", `{}`, "<retaind-memory>\n", "tea")
				reader.expect("reflect", `{"q": "Who plays the cello?"}`, "cello", retained.IDs[0])

				writer.expect("forget", `{"event_id": "`+retained.IDs[0]+`"}`, `"events":1`)
				reader.expect("recall", `{"q": "cello"}`, `"items":[]`)
				writer.expect("forget", `{"event_id": ".."}`, `"events":1`)
				reader.expect("recall", `{}`, `"items":[]`)
			})
		}
	}
}

func TestMCPHasTheGuardsOfTheAPIAndSaysWhyItRefuses(t *testing.T) {
	t.Parallel()
	rig := apitest.Start(t, "s3cret")
	key := keyFor(t, rig, "ana", "admin")
	for _, refused := range []struct {
		path, key, site string
		status          int
	}{
		{"/mcp/ana", "", "", 401}, {"/mcp/bob", key, "", 403}, {"/mcp/ana", key, "cross-site", 403},
		{"/mcp", key, "", 404}, {"/mcp/ana/x", key, "", 404}, {"/mcp/%00", "s3cret", "", 400},
	} {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, rig.URL+refused.path, strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`))
		mustNotFail(t, err)
		req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Sec-Fetch-Site": {refused.site}}
		resp, err := withKey{rig.Transport, refused.key}.RoundTrip(req)
		mustNotFail(t, err)
		mustNotFail(t, resp.Body.Close())
		if resp.StatusCode != refused.status {
			t.Errorf("%+v: got %d", refused, resp.StatusCode)
		}
	}
	connectHost(t, mcpOverStdio(t, rig, "bob", key), "").expect("recall", `{}`, "error: ", "the key opens only")

	// The command is started once by its host, so it must outlast an outage.
	link := testenv.Proxy(t, strings.TrimPrefix(rig.URL, "http://"))
	relayed := connectHost(t, mcpOverStdio(t, &apitest.Rig{URL: "http://" + link.Addr()}, "ana", key), "")
	link.Cut()
	relayed.expect("recall", `{}`, "error: ", "no worker answers")
	link.Restore()
	relayed.expect("recall", `{}`, `"items":[]`)
}

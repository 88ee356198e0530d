package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/retaind/retaind/memory"
)

// The inputs of the tools. All but the last are also the bodies of their routes.
type (
	recallInput struct {
		Q         string   `json:"q,omitempty" jsonschema:"Keywords or a whole question. Without it, the newest memories."`
		Limit     int      `json:"limit,omitempty" jsonschema:"The most results, up to 100. The default is 10."`
		MaxTokens int      `json:"max_tokens,omitempty" jsonschema:"The most tokens in all results together."`
		Types     []string `json:"types,omitempty" jsonschema:"Any of observation, fact and event. The default is all."`
		Tags      []string `json:"tags,omitempty" jsonschema:"Only memories with all these tags."`
		Since     string   `json:"since,omitempty" jsonschema:"Only what happened since this RFC 3339 time or date."`
		Until     string   `json:"until,omitempty" jsonschema:"Only what happened until this RFC 3339 time or date."`
	}
	contextInput struct {
		Q         string   `json:"q,omitempty" jsonschema:"What the user has just said."`
		MaxTokens int      `json:"max_tokens,omitempty" jsonschema:"The most tokens in the block. The default is 1000."`
		Tags      []string `json:"tags,omitempty" jsonschema:"Only memories with all these tags."`
	}
	reflectInput struct {
		Q    string   `json:"q" jsonschema:"The question."`
		Tags []string `json:"tags,omitempty" jsonschema:"Only memories with all these tags."`
	}
	retainInput struct {
		Content    string   `json:"content" jsonschema:"What to remember, in words that are clear on their own."`
		ID         string   `json:"id,omitempty" jsonschema:"A unique id, which makes it safe to send this again."`
		Name       string   `json:"name,omitempty" jsonschema:"Who said it."`
		Role       string   `json:"role,omitempty" jsonschema:"The speaker's role: user or assistant."`
		Context    string   `json:"context,omitempty" jsonschema:"The setting in which it was said."`
		Timestamp  string   `json:"timestamp,omitempty" jsonschema:"When it was said, in RFC 3339. The default is now."`
		DocumentID string   `json:"document_id,omitempty" jsonschema:"The conversation or document that it belongs to."`
		Tags       []string `json:"tags,omitempty" jsonschema:"Labels to filter by later."`
	}
	forgetInput struct {
		EventID       string `json:"event_id,omitempty" jsonschema:"An id from retain, or an event_id among a memory's sources."`
		DocumentID    string `json:"document_id,omitempty" jsonschema:"A whole conversation or document."`
		FactID        int64  `json:"fact_id,omitempty" jsonschema:"The id of a memory of the type fact."`
		ObservationID int64  `json:"observation_id,omitempty" jsonschema:"The id of a memory of the type observation."`
	}
)

func addReadingTools(server *sdk.Server) {
	reads := &sdk.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: new(false)}
	addTool(server, "recall", "Search long-term memory. Returns dated memories with their sources, best first.", reads, recall)
	addTool(server, "context", "Get a short block of what is remembered: summaries, what bears on a message, and the latest news. "+
		"Use it at the start of a conversation.", reads, post[contextInput]("/context"))
	addTool(server, "reflect", "Have a language model answer a question from long-term memory, and cite its sources. "+
		"It is slower than recall, and costs tokens.", reads, post[reflectInput]("/reflect"))
}

func addWritingTools(server *sdk.Server) {
	addTool(server, "retain", "Store something in long-term memory, such as a fact, a preference or a decision. Returns its id.",
		&sdk.ToolAnnotations{DestructiveHint: new(false), OpenWorldHint: new(false)}, retain)
	addTool(server, "forget", "Delete one event, document, fact or observation for good, with all that was learned from it. "+
		"Give exactly one id.", &sdk.ToolAnnotations{DestructiveHint: new(true), IdempotentHint: true, OpenWorldHint: new(false)}, forget)
}

// A tool returns the answer of a route. Its error is shown to the model.
type tool[In any] func(context.Context, Bank, In) (json.RawMessage, error)

func addTool[In any](server *sdk.Server, name, description string, hints *sdk.ToolAnnotations, run tool[In]) {
	sdk.AddTool(server, &sdk.Tool{Name: name, Description: description, Annotations: hints},
		func(ctx context.Context, _ *sdk.CallToolRequest, in In) (*sdk.CallToolResult, any, error) {
			answer, err := run(ctx, ctx.Value(bankKey{}).(Bank), in)
			result := new(sdk.CallToolResult)
			// A block is for the model to read, and its items would take it far past max_tokens.
			var block memory.Context
			if name == "context" && json.Unmarshal(answer, &block) == nil && block.Text != "" {
				result.Content = []sdk.Content{&sdk.TextContent{Text: block.Text}}
			}
			return result, answer, err
		})
}

func post[In any](route string) tool[In] {
	return func(ctx context.Context, bank Bank, in In) (json.RawMessage, error) {
		body, err := json.Marshal(in)
		if err != nil {
			return nil, err
		}
		return bank.call(ctx, http.MethodPost, route, body)
	}
}

// call turns a route's refusal into an error.
func (b Bank) call(ctx context.Context, method, route string, body []byte) (json.RawMessage, error) {
	status, answer := b(ctx, method, route, body)
	if status < http.StatusMultipleChoices {
		return answer, nil
	}
	var refusal struct {
		Error struct{ Code, Message string }
	}
	if err := json.Unmarshal(answer, &refusal); err != nil {
		return nil, errors.New(http.StatusText(status))
	}
	return nil, fmt.Errorf("%s: %s", refusal.Error.Code, refusal.Error.Message)
}

// recall searches events too, so that an agent finds what it has just retained.
func recall(ctx context.Context, bank Bank, in recallInput) (json.RawMessage, error) {
	if len(in.Types) == 0 {
		in.Types = memory.AllTypes()
	}
	return post[recallInput]("/recall")(ctx, bank, in)
}

// storeWait is how long retain waits for its event to reach Postgres.
const storeWait = 5 * time.Second

// retain waits until the event is stored, since an agent's next call may recall or forget it.
// The event is safe in NATS before that, so a wait that fails is no error.
func retain(ctx context.Context, bank Bank, in retainInput) (json.RawMessage, error) {
	answer, err := post[retainInput]("/retain")(ctx, bank, in)
	var published struct{ Sequence uint64 }
	if err != nil || json.Unmarshal(answer, &published) != nil {
		return answer, err
	}
	ctx, cancel := context.WithTimeout(ctx, storeWait)
	defer cancel()
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, storeWait/10) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return answer, nil
		}
		var status struct {
			StoredThrough uint64 `json:"stored_through"`
		}
		if code, body := bank(ctx, http.MethodGet, "", nil); code != http.StatusOK || json.Unmarshal(body, &status) != nil ||
			status.StoredThrough >= published.Sequence {
			return answer, nil
		}
	}
}

// forget can't delete the bank, whatever the caller's access.
func forget(ctx context.Context, bank Bank, in forgetInput) (json.RawMessage, error) {
	var routes []string
	for list, id := range map[string]string{"/events/": in.EventID, "/documents/": in.DocumentID} {
		if id != "" { // Dots are escaped too, or the id ".." would be a step up.
			routes = append(routes, list+strings.ReplaceAll(url.PathEscape(id), ".", "%2E"))
		}
	}
	for list, id := range map[string]int64{"/facts/": in.FactID, "/observations/": in.ObservationID} {
		if id != 0 {
			routes = append(routes, list+strconv.FormatInt(id, 10))
		}
	}
	if len(routes) != 1 {
		return nil, errors.New("give exactly one of event_id, document_id, fact_id and observation_id")
	}
	return bank.call(ctx, http.MethodDelete, routes[0], nil)
}

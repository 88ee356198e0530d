package sim

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/builtin"
	"github.com/retaind/retaind/model/openai"
)

type chatRequest struct {
	Model    string `json:"model"`
	Messages []struct {
		Content string `json:"content"`
	} `json:"messages"`
	MaxTokens           int64 `json:"max_tokens"`
	MaxCompletionTokens int64 `json:"max_completion_tokens"`
	ResponseFormat      struct {
		JSONSchema struct {
			Name memory.Purpose `json:"name"`
		} `json:"json_schema"`
	} `json:"response_format"`
}

// estimator sizes prompts as retaind does. It never makes a call.
var estimator = openai.New(openai.Config{})

func (s *Server) chat(w http.ResponseWriter, r *http.Request) {
	req, p, err := readChat(r)
	if errors.Is(err, errNotAPrompt) && req.ResponseFormat.JSONSchema.Name == "" {
		// An agent's own chat is answered with its first message, which shows what its model was told.
		respond(w, http.StatusOK, completion(req.Model, req.Messages[0].Content, "stop", memory.Usage{}))
		return
	}
	if err != nil {
		respond(w, http.StatusBadRequest, errorBody("invalid_request_error", err.Error()))
		return
	}
	var input int64
	for _, m := range req.Messages {
		input += tokens(m.Content)
	}
	// The rule of thumb can pass the client's estimate, which a real count should not.
	reserved, _ := estimator.Size(p)
	input = min(input, reserved.Input)
	limit := min(max(cmp.Or(req.MaxCompletionTokens, req.MaxTokens, 4096), 1), 1<<16)

	s.serve(w, r, req.Model, p, input, func(fault Fault, _ Config) (any, memory.Usage) {
		content, finish := write(p, fault, limit)
		// The builtin model is wordier than a real one, so its answer is billed
		// up to the limit, but not cut there.
		usage := memory.Usage{Input: input, Output: min(tokens(content), limit)}
		return completion(req.Model, content, finish, usage), usage
	})
}

func completion(model, content, finish string, usage memory.Usage) object {
	return object{
		"id": "chatcmpl-sim", "object": "chat.completion", "created": time.Now().Unix(), "model": model,
		"choices": []object{{"index": 0, "finish_reason": finish, "message": object{"role": "assistant", "content": content}}},
		"usage":   object{"prompt_tokens": usage.Input, "completion_tokens": usage.Output, "total_tokens": usage.Total()},
	}
}

func readChat(r *http.Request) (req chatRequest, p memory.Prompt, err error) {
	if err := readJSON(r, &req); err != nil {
		return req, p, err
	}
	purpose := req.ResponseFormat.JSONSchema.Name
	if purpose == Embed || purpose != "" && !slices.Contains(purposes, purpose) || len(req.Messages) == 0 {
		return req, p, errors.New("the simulator answers only retaind's prompts, whose schema is named extract, consolidate, refresh, reflect or probe")
	}
	p, err = ReadPrompt(purpose, req.Messages[len(req.Messages)-1].Content)
	_, p.Instructions, _ = strings.Cut(req.Messages[0].Content, "except for the form of the answer:\n")
	return req, p, err
}

// readJSON reads to the end, as only then does the server notice a client leave.
func readJSON(r *http.Request, v any) error {
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = json.Unmarshal(body, v)
	}
	if err != nil {
		return fmt.Errorf("reading the request: %w", err)
	}
	return nil
}

// tokens counts by the usual rule of thumb, which is four bytes a token.
func tokens(text string) int64 { return int64(len(text)+3) / 4 }

// write returns what the model says to p, and its finish reason.
func write(p memory.Prompt, fault Fault, limit int64) (content, finish string) {
	switch {
	case fault == Refused:
		return "", "content_filter"
	case fault == CutOff:
		return `{"facts":[{"text":"` + strings.Repeat("and ", int(limit)), "length"
	case fault == Junk, fault == InventedIDs && p.Purpose() == memory.Refresh:
		return "Certainly! Here is a poem about memory instead.", "stop"
	case fault == InventedIDs:
		invented := []int64{int64(len(p.Chunks) + len(p.Facts) + 1)}
		return writeAnswer(p.Purpose(), memory.Answer{
			Text:    "Nobody said this.",
			Sources: []int64{int64(len(p.Observations) + 1)},
			Facts:   []memory.Fact{{Text: "Nobody said this.", Sources: invented}},
			Changes: []memory.Change{{Action: memory.Create, Text: "Nobody said this.", Facts: invented}},
		}), "stop"
	}
	a, err := builtin.Model{}.Ask(context.Background(), p)
	if err != nil {
		return "", "error"
	}
	return writeAnswer(p.Purpose(), a), "stop"
}

package chat

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// This file has the transcripts of coding agents. Each line is a record, and most are not talk.

const claudeCode, codex = "Claude Code", "Codex"

// injected matches a part that the agent's program wrote in the user's name, such as <environment_context>.
var injected = regexp.MustCompile(`(?s)^\s*(?:<[a-z]+[-_ ][a-z_ -]+>.*</[a-z]+[-_ ][a-z_ -]+>\s*$|# AGENTS\.md instructions|\[Request interrupted by user)`)

func typed(message gjson.Result, role string) Turn {
	parts := texts(message.Get("content"))
	if role == "user" {
		parts = slices.DeleteFunc(parts, injected.MatchString)
	}
	return said(role, strings.Join(parts, "\n"))
}

func isClaudeCode(r *Reader, v gjson.Result) bool {
	switch kind := v.Get("type").Str; kind {
	case "":
		return false
	case "file-history-snapshot", "queue-operation", "permission-mode", "custom-title", "ai-title", "last-prompt": // These can come first.
		return true
	case "summary":
		return has(v, "leafuuid")
	case "user", "assistant":
		return v.Get("message.content").Exists() && !has(v, "content")
	}
	return has(v, "sessionid") && has(v, "parentuuid") || r.Format == claudeCode && (has(v, "sessionid") || !has(v, "content", "messages", "items", "payload"))
}

func readClaudeCode(r *Reader, v gjson.Result) ([]Turn, error) {
	role := v.Get("type").Str
	marks := []string{"isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage"}
	if role != "user" && role != "assistant" || slices.ContainsFunc(marks, func(mark string) bool { return v.Get(mark).Bool() }) {
		return []Turn{{}}, nil
	}
	r.leave(v, "type", "uuid", "sessionId", "timestamp", "message")
	t := typed(v.Get("message"), role)
	t.ID, t.Time, t.Document = uuid(first(v, "uuid")), first(v, "timestamp"), first(v, "sessionId")
	return []Turn{t}, nil
}

func isCodex(r *Reader, v gjson.Result) bool {
	return v.Get("payload").IsObject() && !has(v, "content", "messages", "items") &&
		(r.Format == codex || slices.Contains([]string{"session_meta", "response_item", "event_msg", "turn_context"}, v.Get("type").Str))
}

// readCodex reads only response items, since the lines of type event_msg repeat them.
func readCodex(r *Reader, v gjson.Result) ([]Turn, error) {
	kind, payload := v.Get("type").Str, v.Get("payload")
	if kind == "session_meta" {
		r.Begin()
		r.session = first(payload, "id")
	}
	if kind != "response_item" || payload.Get("type").Str != "message" {
		return []Turn{{}}, nil
	}
	r.leave(v, "type", "timestamp", "payload")
	r.leave(payload, "type", "role", "content")
	t := typed(payload, first(payload, "role"))
	t.Time, t.Document = first(v, "timestamp"), r.session
	return []Turn{t}, nil
}

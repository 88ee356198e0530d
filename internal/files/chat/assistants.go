package chat

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// This file has the data exports of ChatGPT and Claude.

func isChatGPT(_ *Reader, v gjson.Result) bool {
	return (v.Get("mapping.*.message").Exists() || v.Get("mapping").IsObject() && has(v, "current_node")) && !has(v, "content", "messages", "items")
}

// citation matches the markers that ChatGPT shows as links to its sources.
var citation = regexp.MustCompile(`\x{e200}(?:file)?cite\x{e202}[^\x{e201}]*\x{e201}`)

func readChatGPT(r *Reader, v gjson.Result) (turns []Turn, err error) {
	r.Begin()
	r.leave(v, "id", "conversation_id", "title", "create_time", "mapping", "current_node")
	branch, err := keptBranch(v.Get("mapping").Map(), first(v, "current_node"))
	document, title, at := first(v, "conversation_id", "id"), first(v, "title"), first(v, "create_time")
	for _, m := range branch {
		r.leave(m, "id", "author", "create_time", "content", "recipient")
		t := said(first(m, "author.role"), citation.ReplaceAllString(textOf(m.Get("content.parts")), ""))
		if to := first(m, "recipient"); to != "" && to != "all" || m.Get("metadata.is_visually_hidden_from_conversation").Bool() {
			t.Text = ""
		}
		if m.Get("create_time").Float() != 0 { // One with no time follows the turn before it.
			at = first(m, "create_time")
		}
		t.ID, t.Time, t.Document, t.Context = uuid(first(m, "id")), at, document, title
		turns = append(turns, t)
	}
	return turns, err
}

// keptBranch returns the messages that lead to a node of ChatGPT's tree, in which each
// edit and each regenerated answer is a branch.
func keptBranch(nodes map[string]gjson.Result, last string) (messages []gjson.Result, err error) {
	if !nodes[last].Exists() {
		var leaves []string
		for id, node := range nodes {
			if !node.Get("children.0").Exists() {
				leaves = append(leaves, id)
			}
		}
		if len(leaves) > 1 {
			return nil, errors.New("the conversation has several branches, and its current_node names none of them")
		}
		last = strings.Join(leaves, "")
	}
	for node := nodes[last]; node.Exists(); node = nodes[last] {
		if message := node.Get("message"); message.IsObject() {
			messages = append(messages, message)
		}
		delete(nodes, last) // so that a loop ends
		last = first(node, "parent")
	}
	slices.Reverse(messages)
	return messages, nil
}

// uuid returns id if it is long enough to be unique beyond its conversation.
func uuid(id string) string {
	if len(id) < 32 {
		return ""
	}
	return id
}

func isClaude(_ *Reader, v gjson.Result) bool {
	return v.Get("chat_messages").IsArray() && !has(v, "content", "messages", "items")
}

func readClaude(r *Reader, v gjson.Result) (turns []Turn, _ error) {
	r.Begin()
	r.leave(v, "uuid", "name", "created_at", "chat_messages")
	document, title, at := first(v, "uuid"), first(v, "name"), first(v, "created_at")
	for _, m := range v.Get("chat_messages").Array() {
		r.leave(m, "uuid", "sender", "created_at", "content", "text")
		content := m.Get("content")
		if len(content.Array()) == 0 { // Where there are both, text also has placeholders for tools.
			content = m.Get("text")
		}
		if stated := first(m, "created_at"); stated != "" {
			at = stated
		}
		t := said(first(m, "sender"), textOf(content))
		t.ID, t.Time, t.Document, t.Context = uuid(first(m, "uuid")), at, document, title
		turns = append(turns, t)
	}
	return turns, nil
}

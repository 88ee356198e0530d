package chat

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// This file has the shapes that libraries and data sets give to a conversation.

const langChain = "LangChain"

// conversationIDs are the names that people give to the id that they store beside a list of messages.
var conversationIDs = []string{"document_id", "conversation_id", "session_id", "thread_id", "id"}

// list reads a record that is a list of messages under key, or else one message.
func (r *Reader) list(v gjson.Result, key string, read func(message gjson.Result) Turn, alsoRead ...string) (turns []Turn) {
	messages := v.Get(key)
	if !messages.IsArray() {
		return []Turn{read(v)}
	}
	r.Begin()
	r.leave(v, slices.Concat(conversationIDs, alsoRead, []string{key, "title", "timestamp"})...)
	document, title, at := first(v, conversationIDs...), first(v, "title"), first(v, "timestamp")
	for _, m := range messages.Array() {
		t := read(m)
		t.Document, t.Context, t.Time = document, title, cmp.Or(t.Time, at)
		turns = append(turns, t)
	}
	return turns
}

func isShareGPT(_ *Reader, v gjson.Result) bool {
	return has(v.Get("conversations.0"), "from", "role") && !has(v, "content", "messages", "items")
}

func readShareGPT(r *Reader, v gjson.Result) ([]Turn, error) {
	return r.list(v, "conversations", func(m gjson.Result) Turn {
		r.leave(m, "from", "role", "name", "value", "content", "timestamp")
		t := said(first(m, "from", "role"), cmp.Or(first(m, "value"), textOf(m.Get("content"))))
		t.Name, t.Time = cmp.Or(first(m, "name"), t.Name), first(m, "timestamp")
		return t
	}), nil
}

func isGemini(_ *Reader, v gjson.Result) bool {
	return (v.Get("contents.0.parts").Exists() || v.Get("parts").IsArray() && has(v, "role")) && !has(v, "content", "messages", "items")
}

func readGemini(r *Reader, v gjson.Result) ([]Turn, error) {
	return r.list(v, "contents", func(m gjson.Result) Turn {
		r.leave(m, "role", "parts", "timestamp")
		t := said(cmp.Or(first(m, "role"), "user"), textOf(m.Get("parts")))
		t.Time = first(m, "timestamp")
		return t
	}), nil
}

// langChainMessage finds the speaker and the fields in what dumpd, messages_to_dict or model_dump wrote.
func langChainMessage(m gjson.Result) (speaker string, fields gjson.Result) {
	speaker, fields = m.Get("type").Str, m
	if m.Get("lc").Exists() {
		speaker, fields = m.Get("id|@reverse|0").Str, m.Get("kwargs")
	} else if m.Get("data.content").Exists() && !has(m, "content") {
		fields = m.Get("data")
	}
	return strings.ToLower(strings.TrimSuffix(strings.TrimSuffix(speaker, "Chunk"), "Message")), fields
}

func isLangChain(r *Reader, v gjson.Result) bool {
	isMessage := func(m gjson.Result) bool {
		switch speaker, fields := langChainMessage(m); speaker {
		case "human", "ai":
			return has(fields, "content") && !has(fields, "role")
		case "system", "tool", "function", "chat": // An event of retaind's own may have such a type too.
			return has(fields, "content") && (r.Format == langChain || fields.Raw != m.Raw || has(m, "additional_kwargs"))
		}
		return false
	}
	return isMessage(v) || v.Get("messages").IsArray() && slices.ContainsFunc(v.Get("messages").Array(), isMessage)
}

// readLangChain keeps the fields of an event, as a message with content is nearly one already.
func readLangChain(r *Reader, v gjson.Result) ([]Turn, error) {
	own := []string{"bank_id", "document_id", "timestamp", "context", "tags", "metadata", "name"}
	shared := pick(v, own...)
	return r.list(v, "messages", func(m gjson.Result) Turn {
		speaker, fields := langChainMessage(m)
		r.leave(fields, append([]string{"type", "role", "id", "content"}, own...)...)
		t := said(cmp.Or(first(fields, "role"), speaker), textOf(fields.Get("content")))
		t.ID = uuid(first(fields, "id"))
		t.stated = pick(fields, own...)
		t.inherit(shared)
		return t
	}, own...), nil
}

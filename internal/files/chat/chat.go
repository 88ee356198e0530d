// Package chat reads the conversations that other programs export.
//
// A format is a row of the table formats: a test for its records, and a function that
// turns one record into turns. A record is a whole conversation or one message of it, so no
// more than one conversation is held at a time. WhatsApp's export is text, and has its own scanner.
package chat

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/text/unicode/norm"
)

// A format has to tell its records from retaind's own, which may have any other fields besides.
type format struct {
	name    string
	matches func(*Reader, gjson.Result) bool
	read    func(*Reader, gjson.Result) ([]Turn, error)
}

var formats = []format{
	{"ChatGPT", isChatGPT, readChatGPT},
	{"Claude", isClaude, readClaude},
	{claudeCode, isClaudeCode, readClaudeCode},
	{codex, isCodex, readCodex},
	{"Gemini", isGemini, readGemini},
	{langChain, isLangChain, readLangChain},
	{"Messenger", isMessenger, readMessenger},
	{"ShareGPT", isShareGPT, readShareGPT},
	{"Slack", isSlack, readSlack},
}

// A Turn is one entry of a conversation.
type Turn struct {
	// ID is empty unless the export has one that no other conversation uses.
	ID         string
	Role, Name string
	// Text is empty for an entry that nobody said, such as a tool's result or a notice.
	Text string
	// Time is spelled as in the file.
	Time              string
	Document, Context string
	// Opens marks the first turn of a conversation that has text.
	Opens bool
	// stated has the fields of an event that the record itself has, such as bank_id.
	stated map[string]json.RawMessage
}

// Event returns the turn as the JSON of an event.
func (t Turn) Event() ([]byte, error) {
	event := map[string]any{
		"id": t.ID, "role": t.Role, "name": t.Name, "content": t.Text, "timestamp": t.Time, "document_id": t.Document, "context": t.Context,
	}
	for field, value := range t.stated {
		event[field] = value
	}
	return json.Marshal(event)
}

// pick returns those of the named fields that v has.
func pick(v gjson.Result, names ...string) map[string]json.RawMessage {
	fields := map[string]json.RawMessage{}
	v.ForEach(func(key, value gjson.Result) bool {
		if name := strings.ToLower(key.Str); slices.Contains(names, name) && value.String() != "" {
			fields[name] = json.RawMessage(value.Raw)
		}
		return true
	})
	return fields
}

// inherit gives the turn the fields of its conversation that it does not state itself.
func (t *Turn) inherit(fields map[string]json.RawMessage) {
	all := maps.Clone(fields)
	maps.Copy(all, t.stated)
	t.stated = all
}

// A Reader reads the records of one file, in order.
type Reader struct {
	// Path is the file's, and is empty for a stream.
	Path string
	// Unread is given each field that is left out.
	Unread func(name string, value gjson.Result)
	// Format names the format of the last record that had one.
	Format string

	opening string            // names the conversation at hand after its first turn
	session string            // of Codex, which states it only once
	people  map[string]string // of Slack, by id
}

// Begin says that what follows belongs to another conversation.
func (r *Reader) Begin() { r.opening = "" }

// Read returns the turns of a record of valid JSON, or false if it is of no known format.
func (r *Reader) Read(record gjson.Result) (turns []Turn, known bool, err error) {
	if !record.IsObject() || has(record, "update_mode", "flush", "specversion") { // These only retaind's own messages have.
		return nil, false, nil
	}
	i := slices.IndexFunc(formats, func(f format) bool { return f.matches(r, record) })
	if i < 0 {
		return nil, false, nil
	}
	r.Format = formats[i].name
	turns, err = formats[i].read(r, record)
	bank := pick(record, "bank_id")
	for i := range turns {
		t := &turns[i]
		if t.Text = strings.TrimSpace(t.Text); t.Text == "" {
			continue
		}
		// A name made from the first turn stays the same when the conversation grows or its file is renamed.
		if t.Opens = r.opening == ""; t.Opens {
			r.opening = fmt.Sprintf("chat-%.8x", sha256.Sum256([]byte(norm.NFC.String(t.Text))))
		}
		t.Document = cmp.Or(t.Document, r.opening)
		t.inherit(bank)
	}
	return turns, true, err
}

// leave reports the fields of v other than those that are read.
func (r *Reader) leave(v gjson.Result, read ...string) {
	v.ForEach(func(key, value gjson.Result) bool {
		if key.Str != "" && key.Str != "bank_id" && !slices.Contains(read, key.Str) {
			r.Unread(key.Str, value)
		}
		return true
	})
}

// has reports whether an object has any of the fields, in any letter case.
func has(object gjson.Result, fields ...string) (found bool) {
	object.ForEach(func(key, _ gjson.Result) bool {
		found = slices.Contains(fields, strings.ToLower(key.Str))
		return !found
	})
	return found
}

// first returns the first of the paths that has a text or a number.
func first(v gjson.Result, paths ...string) string {
	for _, path := range paths {
		if value := v.Get(path); value.Str != "" || value.Type == gjson.Number {
			return value.String()
		}
	}
	return ""
}

// said returns the turn of a speaker, by any of the words that exports have for one.
func said(speaker, text string) Turn {
	switch strings.ToLower(strings.TrimSpace(speaker)) {
	case "user", "human":
		return Turn{Role: "user", Text: text}
	case "assistant", "ai", "model", "gpt", "chatgpt", "bard", "bing":
		return Turn{Role: "assistant", Text: text}
	case "system", "developer", "tool", "function", "function_call", "function_response", "observation":
		return Turn{}
	}
	return Turn{Name: speaker, Text: text}
}

// texts returns the text parts of a message's content, without its reasoning, tools and media.
func texts(content gjson.Result) (parts []string) {
	for _, part := range content.Array() { // A lone string is an array of one.
		text := part.Str
		if part.IsObject() && !part.Get("thought").Bool() && slices.Contains([]string{"", "text", "input_text", "output_text"}, part.Get("type").Str) {
			text = part.Get("text").Str
		}
		if text != "" {
			parts = append(parts, text)
		}
	}
	return parts
}

func textOf(content gjson.Result) string { return strings.Join(texts(content), "\n") }

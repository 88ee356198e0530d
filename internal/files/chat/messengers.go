package chat

import (
	"cmp"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/unicode/norm"
)

// This file has the exports of Messenger and Slack, in which people talk to each other.

func isMessenger(_ *Reader, v gjson.Result) bool {
	m := v.Get("messages.0")
	return has(m, "sender_name") && has(m, "timestamp_ms") || has(m, "sendername") && has(v, "threadname")
}

// readMessenger also reads the export of encrypted chats, which spells its fields another way.
func readMessenger(r *Reader, v gjson.Result) (turns []Turn, _ error) {
	r.Begin()
	r.leave(v, "messages", "title", "threadName", "thread_path")
	title := unescapeMeta(first(v, "title", "threadName"))
	_, thread := path.Split(first(v, "thread_path")) // The folder changes when a chat is archived.
	messages := v.Get("messages").Array()
	if at := "[timestamp_ms,timestamp].0"; messages[0].Get(at).Int() >= messages[len(messages)-1].Get(at).Int() {
		slices.Reverse(messages) // The newest came first.
	}
	for _, m := range messages {
		r.leave(m, "sender_name", "senderName", "timestamp_ms", "timestamp", "content", "text", "is_unsent", "isUnsent")
		t := Turn{
			Name: unescapeMeta(first(m, "sender_name", "senderName")), Time: first(m, "timestamp_ms", "timestamp"),
			Document: cmp.Or(thread, title), Context: title,
		}
		if !m.Get("is_unsent").Bool() && !m.Get("isUnsent").Bool() {
			t.Text = unescapeMeta(first(m, "content", "text"))
		}
		turns = append(turns, t)
	}
	return turns, nil
}

// unescapeMeta undoes Meta's way of writing each byte of UTF-8 as a character, as in caf\u00c3\u00a9.
func unescapeMeta(s string) string {
	if bytes, err := charmap.ISO8859_1.NewEncoder().String(norm.NFC.String(s)); err == nil && utf8.ValidString(bytes) {
		return bytes
	}
	return s
}

func isSlack(_ *Reader, v gjson.Result) bool {
	isMessage := func(m gjson.Result) bool {
		return has(m, "ts") && (m.Get("type").Str == "message" || has(m, "user") && has(m, "text")) && !has(m, "content")
	}
	return isMessage(v) || isMessage(v.Get("messages.0"))
}

var (
	slackDay     = regexp.MustCompile(`^\d{4}-\d\d-\d\d\.`)
	slackMarkup  = regexp.MustCompile(`<([@#!]?)([^<>|]+)(?:\|([^<>]*))?>`)
	slackEscapes = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")
	// slackTalk has the subtypes that are no notices.
	slackTalk = []string{"", "bot_message", "me_message", "file_share", "thread_broadcast"}
)

func readSlack(r *Reader, v gjson.Result) ([]Turn, error) {
	if r.people == nil {
		r.people = map[string]string{}
	}
	turns := r.list(v, "messages", func(m gjson.Result) Turn {
		r.leave(m, "type", "subtype", "ts", "text", "user", "user_profile", "username", "bot_id", "bot_profile", "channel")
		user, at := first(m, "user", "bot_id"), first(m, "ts")
		name := cmp.Or(first(m, "user_profile.real_name", "user_profile.display_name", "username", "bot_profile.name"), r.people[user], user)
		r.people[user] = name
		if !slices.Contains(slackTalk, first(m, "subtype")) {
			return Turn{}
		}
		return Turn{ID: "slack-" + at + "-" + user, Name: name, Time: at, Text: r.slackText(first(m, "text"))}
	})
	channel := cmp.Or(first(v, "channel"), nameOf(r.Path, slackDay))
	for i := range turns {
		turns[i].Document = cmp.Or(turns[i].Document, channel)
	}
	return turns, nil
}

// slackText writes mentions and links as Slack shows them.
func (r *Reader) slackText(text string) string {
	return slackEscapes.Replace(slackMarkup.ReplaceAllStringFunc(text, func(markup string) string {
		m := slackMarkup.FindStringSubmatch(markup)
		switch sign, target, label := strings.ReplaceAll(m[1], "!", "@"), m[2], m[3]; {
		case sign != "":
			return sign + strings.TrimPrefix(cmp.Or(label, r.people[target], target), "@")
		case label == "" || strings.HasSuffix(target, label):
			return cmp.Or(label, target)
		default:
			return label + " (" + target + ")"
		}
	}))
}

// nameOf names a conversation after its file or, if the file's name is one that every export has, its folder.
func nameOf(file string, common *regexp.Regexp) string {
	if file == "" {
		return ""
	}
	if full, err := filepath.Abs(file); err == nil && common.MatchString(filepath.Base(file)) {
		file = filepath.Dir(full)
	}
	return filepath.Base(file)
}

package memory

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// An object holds the members of an envelope, item or turn that retaind knows.
type object struct {
	id, bank, content, messages, items, role, name, context gjson.Result
	document, timestamp, tags, metadata, updateMode, flush  gjson.Result

	cloudEvent bool // it has a specversion
	toolCall   bool // it has a member that explains a turn without content
}

// read takes the members of v, in any letter case. A string is its own content.
func (o *object) read(v gjson.Result) {
	if v.Type == gjson.String {
		o.content = v
	}
	if !v.IsObject() {
		return
	}
	v.ForEach(func(key, value gjson.Result) bool {
		switch strings.ToLower(key.Str) {
		case "id":
			o.id = value
		case "bank_id":
			o.bank = value
		case "content":
			o.content = value
		case "messages":
			o.messages = value
		case "items":
			o.items = value
		case "role":
			o.role = value
		case "name":
			o.name = value
		case "context":
			o.context = value
		case "document_id":
			o.document = value
		case "timestamp":
			o.timestamp = value
		case "tags":
			o.tags = value
		case "metadata":
			o.metadata = value
		case "update_mode":
			o.updateMode = value
		case "flush":
			o.flush = value
		case "specversion":
			o.cloudEvent = true
		case "tool_calls", "function_call", "call_id", "refusal":
			o.toolCall = true
		case "type":
			o.toolCall = o.toolCall || value.Str == "reasoning" || strings.HasSuffix(value.Str, "_call")
		}
		return true
	})
}

// A draft is an event as far as it is known. Items and turns start from a copy
// of their envelope's.
type draft struct {
	Event
	replace bool
}

// apply overrides d with the fields that o states, and returns the first flaw. It
// reads them all even so: a rejection needs its document, to be forgotten with it.
func (d *draft) apply(o *object, bank string) *flaw {
	flaws := [...]*flaw{
		setText(&d.ID, o.id, "id", maxIDBytes),
		setText(&d.DocumentID, o.document, "document_id", maxIDBytes),
		checkBankID(o.bank, bank),
		setText(&d.Role, o.role, "role", maxLabelBytes),
		setText(&d.Name, o.name, "name", maxLabelBytes),
		setText(&d.Context, o.context, "context", maxContextBytes),
		d.setTime(o.timestamp),
		d.setTags(o.tags),
		d.setMetadata(o.metadata),
		d.setUpdateMode(o.updateMode),
	}
	d.Role = strings.TrimSpace(d.Role)
	if role := strings.ToLower(d.Role); role == "user" || role == "assistant" {
		d.Role = role
	}
	for _, f := range flaws {
		if f != nil {
			return f
		}
	}
	return nil
}

// scalar returns v as text. A number keeps its digits, which a float could lose.
func scalar(v gjson.Result) (text string, ok bool) {
	switch v.Type {
	case gjson.Null, gjson.String:
		return v.Str, true
	case gjson.JSON:
		return "", false
	default:
		return v.Raw, true
	}
}

// absent reports whether v is missing, null or blank.
func absent(v gjson.Result) bool {
	return v.Type == gjson.Null || v.Type == gjson.String && strings.TrimSpace(v.Str) == ""
}

func setText(field *string, v gjson.Result, name string, limit int) *flaw {
	switch text, ok := scalar(v); {
	case !ok:
		return invalidField(name + " must be a string")
	case len(text) > limit:
		return overLimit(name, limit, "bytes")
	case !absent(v):
		*field = text
	}
	return nil
}

func checkBankID(v gjson.Result, bank string) *flaw {
	if v.Type == gjson.JSON {
		return &flaw{causeInvalidField, "bank_id must be a string"}
	}
	if stated, _ := scalar(v); stated != bank && !absent(v) {
		return &flaw{causeBankMismatch, "bank_id names another bank than the one this was sent to"}
	}
	return nil
}

func (d *draft) setTime(v gjson.Result) *flaw {
	if absent(v) {
		return nil
	}
	text, _ := scalar(v)
	if v.Type == gjson.Number && strings.ContainsAny(text, "eE") {
		text = strconv.FormatFloat(v.Num, 'f', -1, 64)
	}
	t, err := ParseTime(text)
	if err != nil {
		return &flaw{causeInvalidTimestamp, "timestamp is " + err.Error()}
	}
	if !t.IsZero() { // Go and .NET write the year 1 for a time that was never set.
		d.Time = t
	}
	return nil
}

func (d *draft) setTags(v gjson.Result) (f *flaw) {
	if absent(v) {
		return nil
	}
	if v.IsObject() {
		return invalidField("tags must be an array of strings")
	}
	d.Tags = nil
	count := 0
	v.ForEach(func(_, value gjson.Result) bool { // A lone string counts as an array of one.
		var tag string
		if count++; count > maxTags {
			f = overLimit("tags", maxTags, "tags")
		} else if f = setText(&tag, value, "a tag", maxLabelBytes); tag != "" && !slices.Contains(d.Tags, tag) {
			d.Tags = append(d.Tags, tag)
		}
		return f == nil
	})
	return f
}

func (d *draft) setMetadata(v gjson.Result) *flaw {
	switch {
	case absent(v) || v.Raw == "[]": // PHP and Lua write an empty map as an array.
		return nil
	case !v.IsObject():
		return invalidField("metadata must be an object")
	case len(v.Raw) > maxMetadataBytes:
		return overLimit("metadata", maxMetadataBytes, "bytes")
	}
	d.Metadata = []byte(v.Raw)
	return nil
}

func (d *draft) setUpdateMode(v gjson.Result) *flaw {
	switch mode := strings.ToLower(strings.TrimSpace(v.Str)); {
	case mode == "append" || mode == "replace":
		d.replace = mode == "replace"
	case !absent(v):
		return invalidField(`update_mode must be "append" or "replace"`)
	}
	return nil
}

// copiedBytes is the size of the fields that d can have from an envelope.
func (d *draft) copiedBytes() int {
	size := len(d.DocumentID) + len(d.Role) + len(d.Name) + len(d.Context) + len(d.Metadata)
	for _, tag := range d.Tags {
		size += len(tag) + len(`"",`)
	}
	return size
}

// contentText returns content, which is text or the parts of a chat message.
func contentText(content gjson.Result) (string, *flaw) {
	if text, ok := scalar(content); ok {
		return text, nil
	}
	if content.IsObject() {
		if !content.Get("type").Exists() && !content.Get("text").Exists() {
			return "", invalidField("content must be a string or an array of parts")
		}
		return partText(content), nil
	}
	var texts []string
	content.ForEach(func(_, part gjson.Result) bool {
		if text := partText(part); text != "" {
			texts = append(texts, text)
		}
		return true
	})
	return strings.Join(texts, "\n"), nil
}

func partText(part gjson.Result) string {
	if !part.IsObject() {
		return part.Str
	}
	switch part.Get("type").Str {
	case "", "text", "input_text", "output_text":
		text := part.Get("text")
		if text.IsObject() { // OpenAI's threads wrap it once more.
			text = text.Get("value")
		}
		return text.Str
	}
	return ""
}

package files

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// maxUnreadNames bounds the note on a file whose field names are data.
const maxUnreadNames = 40

var (
	eventFields = []string{"id", "bank_id", "content", "role", "name", "context", "document_id", "timestamp", "tags", "metadata", "update_mode", "flush"}
	cloudFields = []string{"specversion", "time", "datacontenttype", "data_base64"}
)

// eachField visits the fields of a message and of its items and turns, and says whether [memory.Parse] reads them.
func eachField(v gjson.Result, depth int, visit func(name string, value gjson.Result, known bool)) {
	if depth == 0 || v.Type != gjson.JSON {
		return
	}
	cloud := v.IsObject() && member(v, "specversion").Exists()
	v.ForEach(func(key, value gjson.Result) bool {
		if name := strings.ToLower(key.Str); v.IsArray() || name == "items" || name == "messages" || cloud && name == "data" {
			eachField(value, depth-1, visit)
		} else {
			visit(key.Str, value, slices.Contains(eventFields, name) || cloud && slices.Contains(cloudFields, name))
		}
		return true
	})
}

// leaveOut notes a field that is not read, unless it holds nothing.
func (f *file) leaveOut(name string, value gjson.Result) {
	if len(f.unread) > maxUnreadNames || slices.Contains(f.unread, name) || slices.Contains([]string{"null", "false", `""`, "[]", "{}"}, value.Raw) {
		return
	}
	if len(f.unread) == maxUnreadNames {
		name = "and more"
	}
	f.unread = append(f.unread, name)
}

package memory

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A FieldMap says where someone else's records keep the fields of an event, as in
// "content=text,name=sender.name,bank=user.id". A path is names and array indexes
// joined by dots, in any letter case. A field with an empty path is left out. One that the
// map does not name is read under its own name, unless a path starts with that name.
type FieldMap string

// UnmappedHeader marks a message that is in retaind's own form, with a value such as "1". No
// [FieldMap] is applied to it, so it can reach only the bank of its subject.
const UnmappedHeader = "Retaind-Unmapped"

var (
	mappable = []string{"content", "messages", "bank_id", "id", "role", "name", "timestamp", "context", "document_id", "update_mode", "tags", "metadata"}
	// textFields are the fields that can hold what is to be remembered.
	textFields = []string{"content", "messages", "items"}
)

// All yields each field with its path. It gives "bank" and "document" as "bank_id" and "document_id".
func (m FieldMap) All() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for pair := range strings.FieldsFuncSeq(string(m), func(r rune) bool { return r == ',' }) {
			field, path, _ := strings.Cut(pair, "=")
			if field = strings.ToLower(strings.TrimSpace(field)); field == "bank" || field == "document" {
				field += "_id"
			}
			if !yield(field, strings.TrimSpace(path)) {
				return
			}
		}
	}
}

// Check reports whether the map is well formed. The empty map is.
func (m FieldMap) Check() error {
	var seen []string
	for field, path := range m.All() {
		switch {
		case !slices.Contains(mappable, field):
			return fmt.Errorf("%q is no field; write field=path, with one of %s", field, strings.Join(mappable, ", "))
		case slices.Contains(seen, field):
			return fmt.Errorf("%s is named twice", field)
		case path == "" && slices.Contains(textFields, field):
			return fmt.Errorf("%s needs a path, as in %[1]s=message.text", field)
		}
		seen = append(seen, field)
	}
	if strings.Count(string(m), "=") != len(seen) {
		return errors.New("it must be pairs with commas between them, as in content=text,name=sender.name")
	}
	if slices.Contains(seen, "content") && slices.Contains(seen, "messages") {
		return errors.New("name only one of content and messages")
	}
	return nil
}

// Apply returns a record of valid JSON as a retain message. If it finds
// nothing to remember, the error names the path at which it looked.
func (m FieldMap) Apply(record []byte) ([]byte, error) {
	event, f := m.apply(gjson.ParseBytes(record))
	if f != nil {
		return nil, errors.New(f.detail)
	}
	return []byte(event.Raw), nil
}

// apply returns the event even with a flaw, as a rejection needs its bank and its document.
func (m FieldMap) apply(record gjson.Result) (gjson.Result, *flaw) {
	var members, paths []string
	replaced, textPath := []string{"specversion"}, "content" // The paths of a CloudEvent start at its top.
	for field, path := range m.All() {
		if replaced = append(replaced, field); slices.Contains(textFields, field) {
			replaced, textPath = append(replaced, textFields...), path
		}
		if value := find(record, path); value.Exists() {
			members = append(members, `"`+field+`":`+value.Raw)
		}
		paths = append(paths, strings.ToLower(path)+".")
	}
	if record.IsObject() {
		record.ForEach(func(key, value gjson.Result) bool {
			name := strings.ToLower(key.Str)
			if !slices.Contains(replaced, name) && !slices.ContainsFunc(paths, func(path string) bool { return strings.HasPrefix(path, name+".") }) {
				members = append(members, key.Raw+":"+value.Raw)
			}
			return true
		})
	}
	event := gjson.Parse("{" + strings.Join(members, ",") + "}")
	var o object
	o.read(event)
	if text, _ := contentText(o.content); strings.TrimSpace(text) == "" && absent(o.messages) && absent(o.items) && !o.flush.Bool() {
		return event, &flaw{causeNoContent, fmt.Sprintf("the map finds no text at the path %q", textPath)}
	}
	return event, nil
}

// find follows a path. A name may itself have dots, and one in the path's own letter case wins.
func find(v gjson.Result, path string) (found gjson.Result) {
	if v.Type != gjson.JSON || path == "" {
		return found
	}
	v.ForEach(func(key, value gjson.Result) bool {
		name := key.String()
		if len(name) > len(path) || !strings.EqualFold(name, path[:len(name)]) {
			return true
		}
		if rest := path[len(name):]; strings.HasPrefix(rest, ".") {
			value = find(value, rest[1:])
		} else if rest != "" {
			return true
		}
		if value.Exists() {
			found = value
		}
		return !value.Exists() || name != path[:len(name)]
	})
	return found
}

// mapped is [parser.event] for a message that has a map.
func (p *parser) mapped(d *draft, m FieldMap, record gjson.Result, raw []byte) *flaw {
	event, f := m.apply(record)
	var o object
	o.read(event)
	for field, path := range m.All() {
		if field != "bank_id" || path == "" {
			continue
		}
		// The subject's bank is no fallback, as it would mix the memories of all who lack one.
		if bank, _ := scalar(o.bank); absent(o.bank) || CheckBank(bank) != nil {
			f = &flaw{causeInvalidBank, fmt.Sprintf("the map finds no valid bank at the path %q", path)}
		} else {
			p.Bank = bank
		}
	}
	if f != nil {
		_ = d.apply(&o, p.Bank) // for the id and the document
		return f
	}
	return p.event(d, event, raw, "")
}

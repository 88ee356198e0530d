package files

import (
	"cmp"
	"encoding/json"
	"iter"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/retaind/retaind/memory"
)

// respellDepth reaches the turns of an item of a CloudEvent's data.
const respellDepth = 6

// respell gives the fields of valid JSON their own names, where they are spelled
// as a CSV column may be, such as bankId.
func respell(v gjson.Result, depth int) string {
	if depth == 0 || v.Type != gjson.JSON {
		return v.Raw
	}
	var members []string
	v.ForEach(func(key, value gjson.Result) bool {
		switch field := fieldOf(key.Str); {
		case v.IsArray():
			members = append(members, respell(value, depth-1))
		case strings.EqualFold(key.Str, "items"), strings.EqualFold(key.Str, "messages"), key.Str == "data":
			members = append(members, key.Raw+":"+respell(value, depth-1))
		case value.Type == gjson.JSON && (strings.EqualFold(key.Str, "bank") || strings.EqualFold(key.Str, "document")):
			members = append(members, key.Raw+":"+value.Raw) // An object under this name is no id.
		case strings.Contains(field, "_") && value.String() != "" && !strings.EqualFold(key.Str, field):
			// It goes first, as the last wins if the field is also there under its own name.
			members = append([]string{`"` + field + `":` + value.Raw}, members...)
		default:
			members = append(members, key.Raw+":"+value.Raw)
		}
		return true
	})
	if v.IsArray() {
		return "[" + strings.Join(members, ",") + "]"
	}
	return "{" + strings.Join(members, ",") + "}"
}

// member finds a field in any letter case.
func member(object gjson.Result, name string) (found gjson.Result) {
	object.ForEach(func(key, value gjson.Result) bool {
		if strings.EqualFold(key.Str, name) {
			found = value
		}
		return true
	})
	return found
}

// bankOf returns the bank_id of a record, or of a CloudEvent's data.
func bankOf(record gjson.Result) (bank string) {
	record.ForEach(func(key, value gjson.Result) bool {
		if strings.EqualFold(key.Str, "bank_id") && value.Type != gjson.JSON && strings.TrimSpace(value.String()) != "" {
			bank = cmp.Or(value.Str, value.Raw)
		}
		return true
	})
	if bank == "" && record.Get("specversion").Exists() {
		return bankOf(record.Get("data"))
	}
	return bank
}

// byBank yields a record's body with its bank. If it leaves that to its
// items, it yields a body for the items of each bank.
func byBank(body []byte, defaultBank string) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		record := gjson.ParseBytes(body)
		if bank := bankOf(record); bank != "" {
			yield(bank, body)
			return
		}
		items := member(record, "items")
		if !items.IsArray() || len(items.Array()) == 0 || !json.Valid(body) {
			yield(defaultBank, body)
			return
		}
		var banks []string
		groups := map[string][]string{}
		for _, item := range items.Array() {
			bank := cmp.Or(bankOf(item), defaultBank)
			if groups[bank] == nil {
				banks = append(banks, bank)
			}
			groups[bank] = append(groups[bank], item.Raw)
		}
		before, after := record.Raw[:items.Index], record.Raw[items.Index+len(items.Raw):]
		for _, bank := range banks {
			if !yield(bank, []byte(before+"["+strings.Join(groups[bank], ",")+"]"+after)) {
				return
			}
		}
	}
}

// isSilentTurn reports whether a record is a chat turn that a conversation would skip.
func isSilentTurn(body []byte) bool {
	record := gjson.ParseBytes(body)
	if member(record, "role").Str == "" && !member(record, "call_id").Exists() ||
		member(record, "items").IsArray() || member(record, "messages").IsArray() {
		return false
	}
	parsed := memory.Parse(memory.Message{
		Bank: memory.EncodeBank(cmp.Or(bankOf(record), "-")), Body: []byte(`{"messages":[` + string(body) + `]}`),
	})
	return len(parsed.Events)+len(parsed.Rejections) == 0
}

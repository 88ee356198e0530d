package wire

import (
	"encoding/json"
	"strings"

	"github.com/retaind/retaind/memory"
)

// Schema returns the strict JSON schema of an answer to p.
//
// There are only a few, because a provider compiles and caches each one and may
// limit the new ones in a minute. No list has a limit on its length: a model that
// is held to one drops facts without saying so, and some providers reject it.
func Schema(p memory.Prompt) json.RawMessage {
	switch {
	case p.Purpose() == memory.Reflect:
		return reflectSchema
	case p.Task == memory.Refresh:
		return refreshSchema
	case p.Task == memory.Consolidate:
		return consolidateSchema
	case len(p.Chunks) == 1:
		return extractOneSchema
	default:
		return extractSchema
	}
}

const text = `{"type":"string"}`

// The schemas are built as text, because the order of the properties is the order
// in which a model writes them: the evidence first and the conclusion last.
var (
	extractSchema = factsSchema(text)
	// A chunk's last attempt is made alone. This schema keeps a weak model from
	// failing it with an invented id.
	extractOneSchema = factsSchema(enum(shortID(eventID, 0)))

	consolidateSchema = json.RawMessage(object("changes", array(object(
		"facts", array(text),
		"observations", array(text),
		"action", enum(memory.Create, memory.Archive, memory.Update, memory.Merge, memory.Supersede),
		"outdated_by", text,
		"text", text,
	))))

	refreshSchema = json.RawMessage(object("answer", text))
	reflectSchema = json.RawMessage(object("sources", array(text), "answer", text))
)

func factsSchema(id string) json.RawMessage {
	return json.RawMessage(object("facts", array(object("events", array(id), "text", text, "speaker", text, "when", text))))
}

func array(items string) string { return `{"type":"array","items":` + items + `}` }

func enum[T ~string](values ...T) string { return `{"type":"string","enum":` + marshal(values) + `}` }

// object takes names and schemas in turn.
func object(fields ...string) string {
	var names, properties []string
	for i := 0; i+1 < len(fields); i += 2 {
		names = append(names, fields[i])
		properties = append(properties, marshal(fields[i])+":"+fields[i+1])
	}
	return `{"type":"object","properties":{` + strings.Join(properties, ",") + `},"required":` + marshal(names) + `,"additionalProperties":false}`
}

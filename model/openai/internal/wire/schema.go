package wire

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/retaind/retaind/memory"
)

// Schema returns the strict JSON schema of an answer to p. Its ids are enums,
// so a model that is held to it can't invent one. If bounded, its lists have a
// length too, which ends a small model's loops but which not all providers take.
//
// It is built as text because the order of properties is the order in which a
// model writes them: evidence first, conclusion last.
func Schema(p memory.Prompt, bounded bool) json.RawMessage {
	list := func(items string, least, most int) string {
		if !bounded || most > maxListBound {
			return `{"type":"array","items":` + items + `}`
		}
		return fmt.Sprintf(`{"type":"array","items":%s,"minItems":%d,"maxItems":%d}`, items, least, most)
	}
	const text = `{"type":"string"}`
	switch p.Task {
	case memory.Refresh:
		return json.RawMessage(object("answer", text))
	case memory.Consolidate:
		facts, observations := shortIDs(factID, len(p.Facts)), shortIDs(observationID, len(p.Observations))
		fields := []string{"facts", list(enum(facts...), 0, len(facts))}
		actions := []string{string(memory.Create), string(memory.Archive)}
		if len(observations) > 0 {
			fields = append(fields, "observations", list(enum(observations...), 0, len(observations)))
			actions = append(actions, string(memory.Update), string(memory.Merge), string(memory.Supersede))
		}
		fields = append(fields, "action", enum(actions...), "outdated_by", enum(append(facts, noID)...), "text", text)
		return json.RawMessage(object("changes", list(object(fields...), 0, len(facts)+len(observations)/2)))
	default:
		most := 0
		for _, c := range p.Chunks {
			most += 1 + Tokens(c.Text)/tokensPerFact
		}
		events := list(enum(shortIDs(eventID, len(p.Chunks))...), 1, len(p.Chunks))
		return json.RawMessage(object("facts", list(object("events", events, "text", text, "speaker", text, "when", text), 0, most)))
	}
}

// maxListBound is the longest bound worth stating. The output limit comes first
// past it, and llama.cpp makes a grammar rule of every repetition.
const maxListBound = 200

// tokensPerFact is the densest that a text is expected to be.
const tokensPerFact = 8

// noID stands for null, which providers spell in different ways.
const noID = "none"

func shortIDs(kind string, n int) []string {
	ids := make([]string, n)
	for i := range ids {
		ids[i] = shortID(kind, i)
	}
	return ids
}

func enum(values ...string) string { return `{"type":"string","enum":` + marshal(values) + `}` }

// object takes names and schemas in turn.
func object(fields ...string) string {
	var names, properties []string
	for i := 0; i+1 < len(fields); i += 2 {
		names = append(names, fields[i])
		properties = append(properties, marshal(fields[i])+":"+fields[i+1])
	}
	return `{"type":"object","properties":{` + strings.Join(properties, ",") + `},"required":` + marshal(names) + `,"additionalProperties":false}`
}

package wire

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/memory"
)

// ProbePrompt is what every probe asks.
func ProbePrompt() memory.Prompt {
	return memory.Prompt{Task: memory.Probe, Chunks: []memory.Chunk{
		{ID: 1, Role: "user", Text: "I like tea.", Time: time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)},
	}}
}

// The first letter of each kind of id.
const (
	eventID       = "e"
	factID        = "f"
	observationID = "o"
)

func shortID(kind string, index int) string { return kind + strconv.Itoa(index+1) }

type input struct {
	Question      string         `json:"question,omitempty"`
	Conversations []conversation `json:"conversations,omitempty"`
	Observations  []statement    `json:"observations,omitempty"`
	Facts         []statement    `json:"facts,omitempty"`
}

// A statement is a fact or an observation.
type statement struct {
	ID   string `json:"id"`
	Said string `json:"said"`
	Text string `json:"text"`
}

// EncodePrompt returns the user message for p.
func EncodePrompt(p memory.Prompt) string {
	in := input{Question: p.Question, Conversations: conversations(p)}
	for i, o := range p.Observations {
		in.Observations = append(in.Observations, statement{shortID(observationID, i), formatSaid(o.StatedAt), o.Text})
	}
	for i, f := range p.Facts {
		in.Facts = append(in.Facts, statement{shortID(factID, i), formatSaid(f.StatedAt), f.Text})
	}
	// Local servers read a literal <|im_end|> as the end of the message.
	return strings.ReplaceAll(marshal(in), "<", `\u003c`)
}

// formatSaid writes t in its own zone, where its date is the speaker's. Midnight
// in UTC is how a bare date is stored, so that is written as a bare date.
func formatSaid(t time.Time) string {
	return strings.TrimSuffix(t.Format(time.RFC3339), "T00:00:00Z")
}

func marshal(v any) string {
	var out strings.Builder
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		panic(err) // v is made of strings
	}
	return strings.TrimSuffix(out.String(), "\n")
}

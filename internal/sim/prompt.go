package sim

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/retaind/retaind/memory"
)

// ReadPrompt reads the user message of a chat request. The ids in the result are
// positions in the message, counted from 1.
func ReadPrompt(purpose memory.Purpose, message string) (memory.Prompt, error) {
	type statement struct{ Said, Text string }
	var in struct {
		Question            string
		Events              []struct{ Date, Role, Name, Context, Text string }
		Observations, Facts []statement
	}
	if err := json.Unmarshal([]byte(message), &in); err != nil {
		return memory.Prompt{}, fmt.Errorf("the user message is not a retaind prompt: %w", err)
	}
	p := memory.Prompt{Task: purpose, Question: in.Question}
	for i, e := range in.Events {
		p.Chunks = append(p.Chunks, memory.Chunk{ID: int64(i + 1), Text: e.Text, Role: e.Role, Name: e.Name, Context: e.Context, Time: readTime(e.Date)})
	}
	for i, s := range in.Observations {
		p.Observations = append(p.Observations, memory.Observation{ID: int64(i + 1), Text: s.Text, StatedAt: readTime(s.Said)})
	}
	for i, s := range in.Facts {
		p.Facts = append(p.Facts, memory.Fact{ID: int64(i + 1), Text: s.Text, StatedAt: readTime(s.Said)})
	}
	return p, nil
}

// readTime returns the zero time if s is not a time as a prompt writes it.
func readTime(s string) time.Time {
	for _, layout := range []string{time.DateOnly + " Mon", time.DateTime, time.DateOnly} {
		if t, err := time.Parse(layout, s); err == nil {
			return t
		}
	}
	return time.Time{}
}

//go:build integration && unix

package faults

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/memory"
)

// screen is the task of a call that tests observations beside a harmless fact.
const screen memory.Purpose = "screen"

// readCall reads a request. Texts to embed are the prompt's chunks.
func readCall(r *http.Request) (c call, prompt memory.Prompt, body []byte, err error) {
	var request struct {
		Input    []string
		Messages []struct{ Content string }
		Format   struct {
			Schema struct{ Name memory.Purpose } `json:"json_schema"`
		} `json:"response_format"`
	}
	if c.worker, err = strconv.Atoi(r.PathValue("worker")); err != nil {
		return c, prompt, nil, err
	}
	if body, err = io.ReadAll(r.Body); err != nil {
		return c, prompt, nil, err
	}
	if err := json.Unmarshal(body, &request); err != nil {
		return c, prompt, nil, err
	}
	if c.task = cmp.Or(request.Format.Schema.Name, sim.Embed); c.task != sim.Embed {
		prompt, err = sim.ReadPrompt(c.task, request.Messages[len(request.Messages)-1].Content)
	}
	for _, text := range request.Input {
		prompt.Chunks = append(prompt.Chunks, memory.Chunk{Text: text})
	}
	note := func(numbers *[]int, text string) {
		if n := numberIn(crate, text); n >= 0 {
			*numbers = append(*numbers, n)
		} else if bank, ok := strings.CutPrefix(text, questionOf("")); ok {
			c.bank = bank
		}
	}
	note(&c.events, prompt.Question)
	for _, chunk := range prompt.Chunks {
		note(&c.events, chunk.Text)
	}
	for _, fact := range prompt.Facts {
		note(&c.events, fact.Text)
	}
	for _, turn := range prompt.Background {
		note(&c.shown, turn.Text)
	}
	for _, observation := range prompt.Observations {
		note(&c.shown, observation.Text)
	}
	if c.task == memory.Consolidate && len(c.events) == 0 {
		c.task = screen
	}
	return c, prompt, body, err
}

// rewrite makes the simulator's answer one that the checks can follow.
func rewrite(c call, prompt memory.Prompt, answer []byte) []byte {
	switch {
	case c.fault != "":
		return answer
	case c.task == sim.Embed:
		data := make([]object, len(prompt.Chunks))
		for i, chunk := range prompt.Chunks {
			data[i] = object{"index": i, "embedding": vectorOf(chunk.Text)}
		}
		return encode(object{"data": data, "usage": object{"prompt_tokens": c.tokens, "total_tokens": c.tokens}})
	case c.task == memory.Consolidate:
		// The simulator sees no reason to change anything.
		return bytes.Replace(answer, encode(`{"changes":[]}`), encode(string(encode(object{"changes": changesOf(prompt)}))), 1)
	default:
		return bytes.ReplaceAll(answer, []byte("sealed."), fmt.Appendf(nil, "sealed by k%d.", c.number))
	}
}

type object = map[string]any

func encode(v any) []byte {
	encoded, err := json.Marshal(v)
	if err != nil {
		panic(err) // it is only given strings and numbers
	}
	return encoded
}

// vectorOf is a unit vector that tells its text from any other.
func vectorOf(text string) []float32 {
	sum := sha256.Sum256([]byte(text))
	vector, squares := make([]float32, 6), 0.0
	for i := range vector {
		vector[i] = float32(sum[i]) - 127.5
		squares += float64(vector[i] * vector[i])
	}
	for i := range vector {
		vector[i] /= float32(math.Sqrt(squares))
	}
	return vector
}

// topicOf is what a statement has in common with others of its bank, or empty if nothing.
func topicOf(text string) string {
	for _, n := range []nature{moved, stacked} {
		if strings.Contains(text, string(n)) {
			return fmt.Sprint(n, numberIn(crate, text)%2)
		}
	}
	return ""
}

// changesOf consolidates the facts that have a topic. Those that were moved contradict each other.
// Those that are stacked make up to two observations, which the next such fact merges.
// Each observation gets the words of one of its facts.
func changesOf(prompt memory.Prompt) []object {
	topics := map[string][]memory.Fact{}
	for _, f := range prompt.Facts {
		topics[topicOf(f.Text)] = append(topics[topicOf(f.Text)], f)
	}
	delete(topics, "")
	changes := []object{}
	for _, topic := range slices.Sorted(maps.Keys(topics)) {
		latest := slices.MaxFunc(topics[topic], func(a, b memory.Fact) int {
			return statedAt(numberIn(crate, a.Text)).Compare(statedAt(numberIn(crate, b.Text)))
		})
		id, contradict := fmt.Sprint("f", latest.ID), strings.HasPrefix(topic, string(moved))
		facts, known := []string{id}, []string{}
		for _, f := range topics[topic] {
			switch other := fmt.Sprint("f", f.ID); {
			case other == id:
			case contradict:
				changes = append(changes, object{"action": memory.Archive, "facts": []string{other}, "observations": []string{}, "outdated_by": id, "text": f.Text})
			default:
				facts = append(facts, other)
			}
		}
		for _, o := range prompt.Observations {
			if topicOf(o.Text) == topic {
				known = append(known, fmt.Sprint("o", o.ID))
			}
		}
		action := memory.Create
		switch {
		case len(known) > 0 && contradict:
			action = memory.Supersede
		case len(known) > 1:
			action = memory.Merge
		case len(known) == 1 && numberIn(crate, latest.Text)%3 == 0:
			action = memory.Update
		default:
			known = known[:0]
		}
		changes = append(changes, object{"action": action, "facts": facts, "observations": known, "outdated_by": "none", "text": latest.Text})
	}
	return changes
}

package sim

import (
	"cmp"
	"encoding/json"
	"hash/crc32"
	"math"
	"net/http"
	"strings"
	"unicode"

	"github.com/retaind/retaind/memory"
)

const (
	defaultDimensions = 64
	maxInputs         = 2048
)

func (s *Server) embeddings(w http.ResponseWriter, r *http.Request) {
	var req struct {
		Model string          `json:"model"`
		Input json.RawMessage `json:"input"`
	}
	texts := make([]string, 1)
	if readJSON(r, &req) != nil || json.Unmarshal(req.Input, &texts[0]) != nil && json.Unmarshal(req.Input, &texts) != nil || len(texts) > maxInputs {
		respond(w, http.StatusBadRequest, errorBody("invalid_request_error", "input must be a string, or a list of at most 2048"))
		return
	}
	p := memory.Prompt{Task: Embed}
	var usage memory.Usage
	for i, text := range texts {
		p.Chunks = append(p.Chunks, memory.Chunk{ID: int64(i + 1), Text: text})
		usage.Input += tokens(text)
	}
	s.serve(w, r, req.Model, p, usage.Input, func(fault Fault, c Config) (any, memory.Usage) {
		data := []object{}
		if fault == "" {
			for i, text := range texts {
				data = append(data, object{"object": "embedding", "index": i, "embedding": bagOfWords(text, cmp.Or(c.Dimensions, defaultDimensions))})
			}
		}
		return object{"object": "list", "model": req.Model, "data": data, "usage": object{"prompt_tokens": usage.Input, "total_tokens": usage.Input}}, usage
	})
}

// bagOfWords gives a unit vector that is near those of texts with the same
// words. Each Chinese character is a word.
func bagOfWords(text string, dimensions int) []float32 {
	vector := make([]float32, dimensions)
	count := func(word string) { vector[int(crc32.ChecksumIEEE([]byte(word))>>1)%dimensions]++ }
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool {
		return unicode.Is(unicode.Han, r) || !unicode.IsLetter(r) && !unicode.IsNumber(r)
	})
	for _, r := range text {
		if unicode.Is(unicode.Han, r) {
			words = append(words, string(r))
		}
	}
	if len(words) == 0 {
		count("") // a zero vector has no direction to compare
	}
	for _, word := range words {
		count(word)
	}
	var squares float64
	for _, x := range vector {
		squares += float64(x * x)
	}
	for i := range vector {
		vector[i] /= float32(math.Sqrt(squares))
	}
	return vector
}

package openai_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/openai"
	"github.com/retaind/retaind/policy"
)

func ExampleNew() {
	provider := httptest.NewServer(sim.New(sim.Config{})) // It stands in for a real provider.
	defer provider.Close()

	model := openai.New(openai.Config{BaseURL: provider.URL + "/v1", APIKey: "my-key", Model: "my-model"})
	defer model.Close()

	answer, err := model.Ask(context.Background(), memory.Prompt{
		Task:   memory.Extract,
		Chunks: []memory.Chunk{{ID: 7, Name: "Ana", Text: "Hello! I play the cello."}},
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(answer.Facts[0].Text, answer.Facts[0].Sources)
	// Output: Ana: I play the cello. [7]
}

// A failure's class says what to do about it, whichever provider it came from.
func ExampleModel_Ask_failure() {
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "20")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer provider.Close()

	model := openai.New(openai.Config{BaseURL: provider.URL, Model: "my-model"})
	defer model.Close()

	_, err := model.Ask(context.Background(), memory.Prompt{Task: memory.Probe})
	failure := policy.Classify(err)
	fmt.Println(failure.Class, failure.RetryAfter)
	// Output: throttled 20s
}

func ExampleNewEmbedder() {
	provider := httptest.NewServer(sim.New(sim.Config{Dimensions: 384})) // It stands in for a real provider.
	defer provider.Close()

	embedder := openai.NewEmbedder(openai.Config{BaseURL: provider.URL + "/v1", Model: "my-embedder"})
	defer embedder.Close()

	vectors, err := embedder.Embed(context.Background(), []string{"green tea", "black coffee"})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(len(vectors), "vectors of", len(vectors[0]))
	// Output: 2 vectors of 384
}

package builtin_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/builtin"
)

func ExampleModel_Ask() {
	answer, err := builtin.Model{}.Ask(context.Background(), memory.Prompt{
		Task: memory.Extract,
		Chunks: []memory.Chunk{{
			ID:   1,
			Name: "Ana",
			Text: "Hello! I adopted a cat yesterday. What should I feed it?",
			Time: time.Date(2026, time.May, 30, 9, 0, 0, 0, time.UTC),
		}},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, fact := range answer.Facts {
		fmt.Println(fact.Text)
	}
	// Output: Ana: I adopted a cat yesterday (2026-05-29).
}

//go:build integration

package search_test

import (
	"testing"

	"github.com/retaind/retaind/memory"
)

func TestHybridRecallFindsByMeaningAndByWords(t *testing.T) {
	bothWays(t, func(t *testing.T, b bank, bury func()) {
		b.exec(`CREATE EXTENSION IF NOT EXISTS vector`)
		b.fact(row{text: "Her pet is a tabby.", vector: []float32{1, 0.2}})
		b.observation(row{text: "Ana has a cat.", vector: []float32{1, 0}})
		b.fact(row{text: "A pet, not yet embedded."})
		b.fact(row{text: "Taxes are due.", tags: []string{"money"}, vector: []float32{0, 1}})
		b.fact(row{text: "No direction.", vector: []float32{0, 0}})
		b.observation(row{text: "Ana had a dog.", history: true, vector: []float32{1, 0}})
		bank{t, b.pool, "other"}.fact(row{text: "Bob has a cat.", vector: []float32{1, 0}})
		bury()
		expect(t, b.recalled(memory.Query{Text: "pet"}, 1, 0),
			"Her pet is a tabby.", "Ana has a cat.", "A pet, not yet embedded.", "Taxes are due.")
		expect(t, b.recalled(memory.Query{Text: "pet", Tags: []string{"money"}}, 1, 0), "Taxes are due.")
	})
}

func TestHybridRelatedKeepsTheSameStatementFirst(t *testing.T) {
	bothWays(t, func(t *testing.T, b bank, bury func()) {
		b.exec(`CREATE EXTENSION IF NOT EXISTS vector`)
		b.observation(row{text: "Tea is good."})
		b.observation(row{text: "Good tea is rare.", vector: []float32{0, 1}})
		b.observation(row{text: "Ana has a cat.", vector: []float32{1, 0}})
		b.observation(row{text: "Bob runs daily."})
		bury()
		expect(t, b.related(3, [][]float32{nil, {0, 1}, {1, 0}}, "Bob runs", "Tea is good.", "A kitten arrived."),
			"Tea is good.", "Bob runs daily.", "Ana has a cat.")
	})
}

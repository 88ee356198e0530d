//go:build integration

package persistence

import (
	"testing"

	"github.com/retaind/retaind/memory"
)

func TestHybridRecallFindsByMeaningAndByWords(t *testing.T) {
	searchBothWays(t, func(t *testing.T, b searchBank, bury func()) {
		b.exec(`CREATE EXTENSION IF NOT EXISTS vector`)
		b.fact(searchRow{text: "Her pet is a tabby.", vector: []float32{1, 0.2}})
		b.observation(searchRow{text: "Ana has a cat.", vector: []float32{1, 0}})
		b.fact(searchRow{text: "A pet, not yet embedded."})
		b.fact(searchRow{text: "Taxes are due.", tags: []string{"money"}, vector: []float32{0, 1}})
		b.fact(searchRow{text: "No direction.", vector: []float32{0, 0}})
		b.observation(searchRow{text: "Ana had a dog.", history: true, vector: []float32{1, 0}})
		searchBank{t, b.store, "other"}.fact(searchRow{text: "Bob has a cat.", vector: []float32{1, 0}})
		bury()
		searchExpect(t, b.recalled(memory.Query{Text: "pet"}, 1, 0),
			"Her pet is a tabby.", "Ana has a cat.", "A pet, not yet embedded.", "Taxes are due.")
		searchExpect(t, b.recalled(memory.Query{Text: "pet", Tags: []string{"money"}}, 1, 0), "Taxes are due.")
	})
}

func TestHybridRelatedKeepsTheSameStatementFirst(t *testing.T) {
	searchBothWays(t, func(t *testing.T, b searchBank, bury func()) {
		b.exec(`CREATE EXTENSION IF NOT EXISTS vector`)
		b.observation(searchRow{text: "Tea is good."})
		b.observation(searchRow{text: "Good tea is rare.", vector: []float32{0, 1}})
		b.observation(searchRow{text: "Ana has a cat.", vector: []float32{1, 0}})
		b.observation(searchRow{text: "Bob runs daily."})
		bury()
		searchExpect(t, b.related(3, [][]float32{nil, {0, 1}, {1, 0}}, "Bob runs", "Tea is good.", "A kitten arrived."),
			"Tea is good.", "Bob runs daily.", "Ana has a cat.")
	})
}

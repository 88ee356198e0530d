//go:build integration

package search_test

import (
	"slices"
	"testing"

	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/schema"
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

func TestALargeBankIsSearchedByAnIndexThatStillFillsTheLimit(t *testing.T) {
	b := openBank(t)
	b.name = `o'neil\ %s`
	b.exec(`CREATE EXTENSION vector; UPDATE installation SET embed_model = 'circle', embed_dimensions = 3`)
	// The facts lie on half a circle. One in ten has a tag, and so do the twelve farthest from the first.
	const facts = 8000
	b.exec(`WITH f AS (
			INSERT INTO facts (id, bank, text, speaker, time, stated_at, sources, in_document, tags, terms)
			SELECT n, $1, 'Fact ' || n, '', $2, $2, '{}', false,
				CASE WHEN n > $3 - 12 THEN '["far"]' WHEN n % 10 = 0 THEN '["tenth"]' END::jsonb, 'x:1'
			FROM generate_series(1, $3::int) n RETURNING id)
		INSERT INTO embeddings SELECT id, $1, true, ARRAY[cos(3.0 * id / $3), sin(3.0 * id / $3), sin(id) / 20] FROM f`, b.name, day(0), facts)
	index := func() int {
		built, err := schema.IndexVectors(t.Context(), b.pool, b.name)
		if err != nil {
			t.Fatal(err)
		}
		return built
	}
	if index() != 0 {
		t.Fatal("a small bank got an index")
	}
	queries := []memory.Query{{Text: "xyzzy"}, {Text: "xyzzy", Tags: []string{"tenth"}}, {Text: "xyzzy", Tags: []string{"far"}}}
	var exact [][]string
	for _, q := range queries {
		exact = append(exact, b.recalled(q, 1, 0, 0))
	}

	b.exec(`UPDATE banks SET facts = 1e6`) // a real million would take minutes
	if first, second := index(), index(); first != 1 || second != 0 {
		t.Fatalf("built %d indexes, and then %d", first, second)
	}
	for i, q := range queries {
		got := b.recalled(q, 1, 0, 0)
		if missed := slices.DeleteFunc(slices.Clone(exact[i]), func(text string) bool { return slices.Contains(got, text) }); len(got) != 10 || len(missed) > 1 {
			t.Errorf("with the tags %v the index finds %q, and the scan %q", q.Tags, got, exact[i])
		}
	}
	b.pool.Reset() // a backend reports its scans as it ends
	testenv.Eventually(t, "the index has been used", func() (used bool) {
		err := b.pool.QueryRow(t.Context(), `SELECT pg_stat_get_numscans($1::text::regclass) > 0`, schema.VectorIndex(b.name, true)).Scan(&used)
		return err == nil && used
	})
}

//go:build integration

package server_test

import (
	"context"
	"testing"

	"github.com/retaind/retaind/internal/testenv"
	"github.com/retaind/retaind/memory"
)

// sameMeaning gives every text the same vector.
type sameMeaning struct{}

func (sameMeaning) Embed(_ context.Context, texts []string) ([][]float32, error) {
	vectors := make([][]float32, len(texts))
	for i := range vectors {
		vectors[i] = []float32{1, 2}
	}
	return vectors, nil
}

func TestPgvectorIsFoundInASchemaOffTheSearchPath(t *testing.T) {
	t.Parallel()
	c := newConfig(t)
	connect(t, c.DatabaseURL).exec(`CREATE SCHEMA "Their @extensions"; CREATE EXTENSION vector SCHEMA "Their @extensions"`)
	c.DatabaseURL, c.Embedder, c.EmbedModel = withParameters(t, c.DatabaseURL, "search_path=retaind"), sameMeaning{}, "same"
	srv, _ := start(t, c)
	remembers(t, srv.Client(), "ana", "Porto")
	remembers(t, srv.Client(), "ana", "Faro") // Its consolidation looks for related observations.
	testenv.Eventually(t, "a search finds by meaning alone", func() bool {
		found, err := srv.Client().Recall(t.Context(), "ana", memory.Query{Text: "whereabouts"})
		check(t, err)
		return len(found) > 0
	})
}

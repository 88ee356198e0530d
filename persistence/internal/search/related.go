package search

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/terms"
)

// Related returns up to limit of a bank's current observations: each text's
// best match, then each one's second best, and so on, and then the newest. An
// observation that makes the same statement as a text is that text's best.
//
// vectors is nil, or holds each text's vector, which may be nil.
func Related(ctx context.Context, pool *pgxpool.Pool, bank string, texts []string, vectors [][]float32, limit int) ([]memory.Observation, error) {
	if len(vectors) != 0 && len(vectors) != len(texts) {
		return nil, fmt.Errorf("find related observations: %d vectors for %d texts", len(vectors), len(texts))
	}
	if limit <= 0 {
		return nil, nil
	}
	targets := make([]target, len(texts))
	for i, text := range texts {
		targets[i].terms, _ = terms.Query(bank, text)
		targets[i].statement = terms.Statement(bank, text)
		if len(vectors) > 0 {
			targets[i].vector = vectors[i]
		}
	}
	// The texts share the limits, so that fewer texts each get a deeper search.
	share := func(total, least int) int { return max(total/max(len(texts), 1), least) }
	shown := observationTable
	shown.current += " AND NOT t.stale" // a rebuild does not build on the old ones
	found := newLookup(shown, bank, memory.Query{}, targets, limits{
		terms:        share(32, 4),
		postings:     share(500, 64),
		combinations: share(8, 2),
		enough:       share(limit, 10),
		keep:         share(2*limit, 6),
	})
	if err := gather(ctx, pool, allSteps, found); err != nil {
		return nil, fmt.Errorf("find related observations: %w", err)
	}

	var rankings [][]match
	for _, scores := range scoreTargets(targets, fusionOffset, []*lookup{found}) {
		rankings = append(rankings, sortedMatches(scores))
	}
	var related []memory.Observation
	for _, m := range firstOf(withNewest(interleave(rankings, limit), found), limit) {
		related = append(related, memory.Observation{ID: m.id, Text: m.text, Time: m.time, StatedAt: m.statedAt})
	}
	return related, nil
}

// interleave merges rankings place by place, until it has at least limit.
func interleave(rankings [][]match, limit int) []match {
	var merged []match
	taken := map[int64]bool{}
	for place := 0; place < limit && len(merged) < limit; place++ {
		var peers []match
		for _, ranking := range rankings {
			if place < len(ranking) {
				peers = append(peers, ranking[place])
			}
		}
		slices.SortFunc(peers, byScore)
		for _, m := range peers {
			if !taken[m.id] {
				taken[m.id] = true
				merged = append(merged, m)
			}
		}
	}
	return merged
}

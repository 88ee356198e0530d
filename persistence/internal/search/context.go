package search

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/pg"
)

const (
	defaultContextTokens = 1000
	// shortLineTokens is the size of a short memory's line, and so tells how many a block may need.
	shortLineTokens = 25
)

// Context returns a block for a system prompt. vector is as for [Recall], and mask
// as for [memory.Readable].
func Context(ctx context.Context, pool *pgxpool.Pool, bank string, q memory.ContextQuery, vector []float32, mask bool) (memory.Context, error) {
	if unstorable(bank) || slices.ContainsFunc(q.Tags, unstorable) {
		return memory.Context{Items: []memory.Recalled{}}, nil
	}
	tokens := cmp.Or(max(q.MaxTokens, 0), defaultContextTokens)
	query := memory.Query{Text: q.Text, Tags: q.Tags, Types: memory.AllTypes(), Limit: max(tokens/shortLineTokens, defaultLimit)}
	var models, matching []match
	var err error
	// Nothing says which events a mental model's answer drew on, so no tag vouches for it.
	if len(q.Tags) == 0 {
		if models, err = mentalModels(ctx, pool, bank); err != nil {
			return memory.Context{}, fmt.Errorf("context: read mental models: %w", err)
		}
	}
	asked := newRecall(pool, bank, query, vector)
	if !asked.question.isSmallTalk() {
		if matching, err = asked.find(ctx); err != nil {
			return memory.Context{}, fmt.Errorf("context: %w", err)
		}
	}
	query.Text = ""
	latest, err := newRecall(pool, bank, query, nil).latest(ctx)
	if err != nil {
		return memory.Context{}, fmt.Errorf("context: %w", err)
	}

	text, shown := writeBlock(asked.question, tokens, mask, models, matching, latest)
	items, err := describe(ctx, pool, shown)
	if err != nil {
		return memory.Context{}, fmt.Errorf("context: read sources: %w", err)
	}
	return memory.Context{Text: text, Items: items}, nil
}

// mentalModels returns those that have an answer.
func mentalModels(ctx context.Context, pool *pgxpool.Pool, bank string) (models []match, err error) {
	type row struct {
		ID               int64
		Question, Answer string
		RefreshedAt      time.Time
	}
	rows, _ := pool.Query(ctx, `SELECT id, question, answer, refreshed_at FROM mental_models
		WHERE bank = $1 AND answer <> '' ORDER BY name LIMIT $2`, bank, maxLimit) // Scan reports the error
	err = pg.Scan(rows, func(r row) {
		models = append(models, match{candidate: &candidate{
			id: r.ID, is: memory.TypeMentalModel, text: r.Answer, answers: r.Question, time: r.RefreshedAt.UTC(),
		}})
	})
	return models, err
}

// latest returns the newest of what is currently known, in turns with the newest
// events that nothing has been learned from yet, so that neither crowds out the other.
func (r *recall) latest(ctx context.Context) ([]match, error) {
	if err := r.gather(ctx); err != nil {
		return nil, err
	}
	known := r.rankDerived()
	if err := r.readLinks(ctx, known); err != nil {
		return nil, err
	}
	known = slices.DeleteFunc(withoutRepeatedFacts(known), func(m match) bool { return m.outdated })
	slices.SortFunc(known, byScore)
	unlearned := slices.DeleteFunc(withNewest(nil, r.events), func(m match) bool { return m.extracted && len(known) > 0 })
	return interleave([][]match{known, unlearned}, r.query.Limit), nil
}

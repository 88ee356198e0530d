package search

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/terms"
)

const (
	defaultRecallLimit = 10
	maxRecallLimit     = 100
	// maxRecallMatches is how many matches are weighed for a place in the answer.
	maxRecallMatches = 400
	// outdatedDiscount is what is left of an outdated fact's score.
	outdatedDiscount = 0.5
)

// Recall returns the current observations and the facts that best answer q,
// best first. If vector is that of q.Text, meaning counts as well as words;
// if it is nil, pgvector is not needed. An unknown bank has no results.
func Recall(ctx context.Context, pool *pgxpool.Pool, bank string, q memory.Query, vector []float32) ([]memory.Recalled, error) {
	if unstorableName(bank) || slices.ContainsFunc(q.Tags, unstorableName) {
		return []memory.Recalled{}, nil
	}
	q.Limit = min(cmp.Or(max(q.Limit, 0), defaultRecallLimit), maxRecallLimit)
	matches, err := recallMatches(ctx, pool, bank, q, vector)
	if err != nil {
		return nil, fmt.Errorf("recall: %w", err)
	}
	if q.MaxTokens > 0 {
		// Before they can stand in for the shorter facts that they repeat.
		matches = slices.DeleteFunc(matches, func(m match) bool { return estimateTokens(m.text) > q.MaxTokens })
	}
	matches = firstOf(matches, maxRecallMatches)
	supports, err := readSupports(ctx, pool, matches)
	if err != nil {
		return nil, fmt.Errorf("recall: read what facts support: %w", err)
	}
	results := chooseResults(withoutRepeats(matches, supports), supports, q)
	if err := citeSources(ctx, pool, results); err != nil {
		return nil, fmt.Errorf("recall: read sources: %w", err)
	}
	return results, nil
}

// unstorableName reports whether Postgres would refuse name, so that nothing has it.
func unstorableName(name string) bool {
	return !utf8.ValidString(name) || strings.ContainsRune(name, 0)
}

func recallMatches(ctx context.Context, pool *pgxpool.Pool, bank string, q memory.Query, vector []float32) ([]match, error) {
	wanted, vague := terms.Query(bank, q.Text)
	if strings.TrimSpace(q.Text) == "" {
		vector = nil
	}
	targets := []target{{terms: wanted, vector: vector}}
	e := limits{terms: 12, postings: 500, combinations: 6, enough: max(q.Limit, defaultRecallLimit), keep: 40 + 2*q.Limit}
	observations, facts := newLookup(observationTable, bank, q, targets, e), newLookup(factTable, bank, q, targets, e)
	if err := gather(ctx, pool, observations, facts); err != nil {
		return nil, err
	}
	if !vague {
		return rank(observations, facts)[0], nil
	}
	batch := newBatch()
	observations.latest(batch)
	facts.latest(batch)
	if err := pool.SendBatch(ctx, batch).Close(); err != nil {
		return nil, err
	}
	return withNewest(rank(observations, facts)[0], observations, facts), nil
}

// A support says which observations a fact is evidence for.
type support struct {
	current  []int64 // those that are current
	outdated bool    // all have been superseded
}

// readSupports has no entry for a fact that supports nothing yet.
func readSupports(ctx context.Context, pool *pgxpool.Pool, matches []match) (map[int64]support, error) {
	var facts []int64
	for _, m := range matches {
		if m.fact {
			facts = append(facts, m.id)
		}
	}
	supports := map[int64]support{}
	if len(facts) == 0 {
		return supports, nil
	}
	batch := newBatch()
	batch.Queue(`
		SELECT fact, array_agg(observation) FILTER (
			WHERE (SELECT superseded_by IS NULL FROM observations WHERE id = observation))
		FROM evidence WHERE fact = ANY ($1::bigint[]) GROUP BY fact`, facts,
	).Query(func(rows pgx.Rows) error {
		var fact int64
		var current []int64
		_, err := pgx.ForEachRow(rows, []any{&fact, &current}, func() error {
			supports[fact] = support{current: slices.Clone(current), outdated: len(current) == 0}
			return nil
		})
		return err
	})
	return supports, pool.SendBatch(ctx, batch).Close()
}

// withoutRepeats drops each fact that adds nothing to an observation among the
// matches: it makes the same statement, or supports it and has no term of its
// own. The observation gets the better of their scores.
func withoutRepeats(matches []match, supports map[int64]support) []match {
	var observations, facts []match
	for _, m := range matches {
		if m.fact {
			facts = append(facts, m)
		} else {
			observations = append(observations, m)
		}
	}
	byID, byStatement := map[int64]*match{}, map[string]*match{}
	for i, o := range slices.Backward(observations) {
		byID[o.id], byStatement[o.statement()] = &observations[i], &observations[i]
	}
	facts = slices.DeleteFunc(facts, func(f match) bool {
		same := byStatement[f.statement()]
		for _, id := range supports[f.id].current {
			if o := byID[id]; o != nil && o.covers(f.candidate) {
				same = o
			}
		}
		if same != nil {
			same.score = max(same.score, f.score)
		}
		return same != nil
	})
	return append(observations, facts...)
}

func (c *candidate) statement() string {
	if i := slices.IndexFunc(c.terms, terms.IsStatement); i >= 0 {
		return c.terms[i]
	}
	return c.text
}

func (c *candidate) covers(other *candidate) bool {
	return !slices.ContainsFunc(other.terms, func(term string) bool {
		return !terms.IsStatement(term) && !slices.Contains(c.terms, term)
	})
}

// chooseResults applies q's caps. An outdated fact competes for a place at a
// discount, so that the past can be asked about, but is listed after all that is current.
func chooseResults(matches []match, supports map[int64]support, q memory.Query) []memory.Recalled {
	for i, m := range matches {
		if supports[m.id].outdated {
			matches[i].score *= outdatedDiscount
		}
	}
	slices.SortFunc(matches, byScore)

	current, outdated := []memory.Recalled{}, []memory.Recalled{}
	room := cmp.Or(max(q.MaxTokens, 0), math.MaxInt)
	for _, m := range matches {
		if len(current)+len(outdated) == q.Limit {
			break
		}
		tokens := estimateTokens(m.text)
		if tokens > room {
			continue
		}
		room -= tokens
		r := memory.Recalled{
			ID: m.id, Type: "observation", Text: m.text, Time: m.time, Speaker: m.speaker, Tags: m.tags,
			Outdated: supports[m.id].outdated, Score: math.Round(m.score*1e4) / 1e4, Sources: []memory.Source{},
		}
		if m.fact {
			r.Type = "fact"
		}
		if r.Outdated {
			outdated = append(outdated, r)
		} else {
			current = append(current, r)
		}
	}
	return append(current, outdated...)
}

// estimateTokens estimates a text's size for any model: a token for four ASCII
// characters, and one for each other character.
func estimateTokens(text string) int {
	quarters := 0
	for _, r := range text {
		if r < utf8.RuneSelf {
			quarters++
		} else {
			quarters += 4
		}
	}
	return (quarters + 3) / 4
}

package search

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/terms"
)

const (
	defaultLimit = 10
	maxLimit     = 100
	// maxDerived is how many facts and observations are weighed for a place in the answer.
	maxDerived = 400
	// outdatedDiscount is what is left of an outdated match's score.
	outdatedDiscount = 0.5
)

// Recall returns the memories that best answer q, best first. If vector is that
// of q.Text, meaning counts as well as words; if it is nil, pgvector is not
// needed. An unknown bank has no results.
func Recall(ctx context.Context, pool *pgxpool.Pool, bank string, q memory.Query, vector []float32) ([]memory.Recalled, error) {
	if err := memory.CheckTypes(q.Types); err != nil {
		return nil, fmt.Errorf("recall: %w", err)
	}
	if unstorable(bank) || slices.ContainsFunc(q.Tags, unstorable) {
		return []memory.Recalled{}, nil
	}
	matches, err := newRecall(pool, bank, q, vector).find(ctx)
	if err != nil {
		return nil, fmt.Errorf("recall: %w", err)
	}
	results, err := describe(ctx, pool, matches)
	if err != nil {
		return nil, fmt.Errorf("recall: read sources: %w", err)
	}
	return results, nil
}

// A recall is one query on its way to an answer. Facts and observations are
// called derived, as they are made from events.
type recall struct {
	pool     *pgxpool.Pool
	query    memory.Query
	question *question
	// A lookup is nil if its type was not asked for.
	observations, facts, events *lookup
	derived, lookups            []*lookup
}

// find returns the matches that answer the query, in the order of the answer.
func (r *recall) find(ctx context.Context) ([]match, error) {
	if err := r.gather(ctx); err != nil {
		return nil, err
	}
	matches := r.rankDerived()
	if err := r.readLinks(ctx, matches); err != nil {
		return nil, err
	}
	if r.events == nil {
		return r.choose(withoutRepeatedFacts(matches)), nil
	}
	r.markOutdatedEvents(matches)
	matches, err := r.rankWithEvents(ctx, matches)
	if err != nil {
		return nil, err
	}
	if r.question.vague {
		matches = withNewest(matches, r.events)
	}
	return r.choose(withoutRepeatedFacts(r.question.preferEvents(r.fitting(matches)))), nil
}

// unstorable reports whether Postgres would refuse name, so that nothing has it.
func unstorable(name string) bool {
	return !utf8.ValidString(name) || strings.ContainsRune(name, 0)
}

func newRecall(pool *pgxpool.Pool, bank string, q memory.Query, vector []float32) *recall {
	q.Limit = min(cmp.Or(max(q.Limit, 0), defaultLimit), maxLimit)
	if len(q.Types) == 0 {
		q.Types = []string{memory.TypeObservation, memory.TypeFact}
	}
	r := &recall{pool: pool, query: q, question: newQuestion(bank, q.Text, vector)}
	lookUp := func(t table, keep int) *lookup {
		if !slices.Contains(q.Types, t.holds) {
			return nil
		}
		s := newLookup(t, bank, q, []target{r.question.target},
			limits{terms: 12, postings: 500, combinations: 6, enough: max(q.Limit, defaultLimit), keep: keep})
		r.lookups = append(r.lookups, s)
		return s
	}
	keep := 40 + 2*q.Limit
	if slices.Contains(q.Types, memory.TypeEvent) {
		keep /= 2 // most of what they would add is found as turns
	}
	r.observations, r.facts = lookUp(observationTable, keep), lookUp(factTable, keep)
	r.derived = slices.Clone(r.lookups)
	if r.events = lookUp(eventTable, keep); r.events != nil {
		// A weak match can still win by its neighbours, its speaker or its document.
		r.events.limits.shortlist = 150 + 2*q.Limit
	}
	return r
}

// gather reads the candidates: those that match, the latest if the question is
// vague, and those of the dates that it names.
func (r *recall) gather(ctx context.Context) error {
	steps := []step{(*lookup).sample, r.narrowEvents, (*lookup).probe, (*lookup).scanVectors, (*lookup).fetch}
	if r.question.vague {
		steps = append(steps, (*lookup).latest)
	}
	// Events have a connection of their own, so that asking for them adds little to the wait.
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return gather(running, r.pool, steps, r.derived...) })
	group.Go(func() error { return gather(running, r.pool, steps, r.lookups[len(r.derived):]...) })
	if err := group.Wait(); err != nil {
		return err
	}
	if err := r.gatherDates(ctx); err != nil {
		return err
	}
	if r.events != nil {
		r.question.findSpeakers(r.lookups)
	}
	return nil
}

// narrowEvents spares the search for events the words that fill a chat and say little:
// those that frame a question, and the names of the speakers whom its sample shows.
func (r *recall) narrowEvents(s *lookup, _ *pgx.Batch) {
	if s == r.events {
		q := *r.question
		q.findSpeakers([]*lookup{s})
		if !q.vague {
			q.terms = slices.DeleteFunc(slices.Clone(q.terms), terms.Term.Frames)
		}
		s.targets = []target{q.target}
	}
}

// gatherDates searches again within the named dates, where the rest of a large
// bank can't crowd their matches out.
func (r *recall) gatherDates(ctx context.Context) error {
	if len(r.question.dates) == 0 {
		return nil
	}
	var newest time.Time
	for _, s := range r.lookups {
		for _, c := range s.candidates {
			newest = later(newest, c.statedAt)
		}
	}
	years := 1
	if slices.ContainsFunc(r.question.dates, func(d date) bool { return d.year == 0 }) {
		years = yearsSearched
	}
	var narrow []*lookup
	for back := range years {
		since, until := span(r.question.dates, cmp.Or(newest, time.Now()).AddDate(-back, 0, 0))
		if since = later(since, r.query.Since); !r.query.Until.IsZero() && r.query.Until.Before(until) {
			until = r.query.Until
		}
		for _, s := range r.lookups {
			narrow = append(narrow, s.within(since, until))
		}
	}
	return gather(ctx, r.pool, []step{(*lookup).probe, (*lookup).fetch, (*lookup).latest}, narrow...)
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// rankDerived returns the best facts and observations, each on its own merits.
func (r *recall) rankDerived() []match {
	scores := scoreTargets([]target{r.question.target}, fusionOffset, r.derived)[0]
	for _, s := range r.derived {
		for _, c := range s.candidates {
			speaker, date := r.question.boosts(c)
			if score := boost(scores[c], speaker, date); score > 0 || r.question.vague {
				scores[c] = score
			}
		}
	}
	most := maxDerived
	if r.events != nil {
		most = 60 + 4*r.query.Limit // each costs a lookup of its turns
	}
	return firstOf(r.fitting(sortedMatches(scores)), most)
}

// fitting drops what is too large for the answer, before it can stand in for
// something shorter that it repeats.
func (r *recall) fitting(matches []match) []match {
	return slices.DeleteFunc(matches, func(m match) bool { return r.query.MaxTokens > 0 && estimateTokens(m.text) > r.query.MaxTokens })
}

// choose applies the query's caps. What is outdated competes for a place at a
// discount, so that the past can be asked about, but is listed after all that is current.
func (r *recall) choose(matches []match) []match {
	best := 1.0
	for i, m := range matches {
		if m.outdated {
			matches[i].score *= outdatedDiscount
		}
		best = max(best, matches[i].score)
	}
	slices.SortFunc(matches, byScore)

	var current, outdated []match
	listed, room := newListing(r.question), cmp.Or(max(r.query.MaxTokens, 0), math.MaxInt)
	for _, m := range matches {
		if len(current)+len(outdated) == r.query.Limit {
			break
		}
		tokens := estimateTokens(m.text)
		if tokens > room || listed.repeats(m.candidate) {
			continue
		}
		listed.add(m.candidate)
		if room, m.score = room-tokens, m.score/best; m.outdated {
			outdated = append(outdated, m)
		} else {
			current = append(current, m)
		}
	}
	return append(current, outdated...)
}

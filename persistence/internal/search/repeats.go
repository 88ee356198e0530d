package search

import (
	"slices"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/terms"
)

// withoutRepeatedFacts drops each fact that adds nothing to an observation among
// the matches: it makes the same statement, or supports it and has no term of its
// own. The observation gets the better of their scores.
func withoutRepeatedFacts(matches []match) []match {
	var facts, others []match
	for _, m := range matches {
		if m.is == memory.TypeFact {
			facts = append(facts, m)
		} else {
			others = append(others, m)
		}
	}
	byID, byStatement := map[int64]*match{}, map[string]*match{}
	for i, o := range slices.Backward(others) {
		if o.is == memory.TypeObservation {
			byID[o.id], byStatement[o.statement()] = &others[i], &others[i]
		}
	}
	facts = slices.DeleteFunc(facts, func(f match) bool {
		same := byStatement[f.statement()]
		for _, id := range f.supports {
			if o := byID[id]; o != nil && o.covers(f.candidate) {
				same = o
			}
		}
		if same != nil {
			same.score = max(same.score, f.score)
		}
		return same != nil
	})
	return append(others, facts...)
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

// preferEvents settles, for each fact or observation that came from just one of
// the matching turns, which of the two is shown. That is the turn, which says it
// all, unless the other holds more of the question's terms: "Ana moved to Rome"
// answers better than "We moved there". Nor is it the turn if the other has all its
// words, or if the newest are asked for.
func (q *question) preferEvents(matches []match) []match {
	turns := map[int64]*match{}
	for i, m := range matches {
		if m.is == memory.TypeEvent {
			turns[m.id] = &matches[i]
		}
	}
	dropped := map[int64]bool{}
	for i, m := range matches {
		if len(m.sources) != 1 || turns[m.sources[0]] == nil {
			continue
		}
		t := turns[m.sources[0]]
		own, said := q.termsIn(m.hits), q.termsIn(t.written)
		switch {
		case containsAll(said, own) && (len(said) > 0 || !q.vague) && !containsAll(m.terms, t.terms):
			t.score, dropped[m.id] = max(t.score, m.score), true
		case containsAll(own, said):
			matches[i].score, dropped[t.id] = max(t.score, m.score), true
		}
	}
	return slices.DeleteFunc(matches, func(m match) bool { return dropped[m.id] })
}

// markOutdatedEvents marks each turn that matches only by what has become history:
// all its matching facts are outdated, and they hold the terms that it was found by.
func (r *recall) markOutdatedEvents(derived []match) {
	outdated, current := map[*candidate][]string{}, map[*candidate]bool{}
	for _, m := range derived {
		if found := r.question.termsIn(m.hits); m.is == memory.TypeFact && (len(found) > 0 || r.question.vague) {
			for _, t := range r.sourcesOf(m.candidate) {
				outdated[t], current[t] = append(outdated[t], found...), current[t] || !m.outdated
			}
		}
	}
	for t, found := range outdated {
		t.outdated = !current[t] && containsAll(found, r.question.termsIn(t.written))
	}
}

// A listing knows which turns the results so far stand for.
type listing struct {
	question *question
	shown    map[int64]bool         // by chunk
	citedBy  map[int64][]*candidate // by chunk
}

func newListing(q *question) listing {
	return listing{q, map[int64]bool{}, map[int64][]*candidate{}}
}

// repeats reports whether c would only say again what is listed. A fact or an
// observation does if all its turns are listed. A turn does if a listed result
// came from it, and holds all of the question's terms that the turn holds.
func (l listing) repeats(c *candidate) bool {
	if c.is != memory.TypeEvent {
		return len(c.sources) > 0 && !slices.ContainsFunc(c.sources, func(id int64) bool { return !l.shown[id] })
	}
	return slices.ContainsFunc(l.citedBy[c.id], func(derived *candidate) bool {
		return containsAll(l.question.termsIn(derived.hits), l.question.termsIn(c.written))
	})
}

func (l listing) add(c *candidate) {
	l.shown[c.id] = true
	for _, id := range c.sources {
		l.citedBy[id] = append(l.citedBy[id], c)
	}
}

func containsAll(all, some []string) bool {
	return !slices.ContainsFunc(some, func(s string) bool { return !slices.Contains(all, s) })
}

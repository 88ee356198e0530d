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

// preferEvents settles, for each matching turn, whether it is shown or what was
// learned from it alone.
func (q *question) preferEvents(matches []match) []match {
	learned := map[int64][]*match{} // by chunk
	for i, m := range matches {
		if len(m.sources) == 1 {
			learned[m.sources[0]] = append(learned[m.sources[0]], &matches[i])
		}
	}
	dropped := map[int64]bool{}
	for i, m := range matches {
		if m.is == memory.TypeEvent {
			q.settle(&matches[i], learned[m.id], dropped)
		}
	}
	return slices.DeleteFunc(matches, func(m match) bool { return dropped[m.id] })
}

// settle prefers the turn, which says it all in one place. It gives way only if it
// stands for nothing else, and to what holds more of the question's terms: "Ana moved
// to Rome" answers better than "We moved there". It also gives way to what has all its
// words, and if the newest are asked for.
func (q *question) settle(t *match, learned []*match, dropped map[int64]bool) {
	said, facts := q.termsIn(t.written), 0
	for _, m := range learned {
		if m.is == memory.TypeFact {
			facts++
		}
	}
	for _, m := range learned {
		addsNothing := containsAll(said, q.termsIn(m.hits)) && (len(said) > 0 || !q.vague) && !containsAll(m.terms, t.terms)
		if addsNothing || facts > 1 && len(said) > 0 {
			t.score, t.standsFor, dropped[m.id] = max(t.score, m.score), append(t.standsFor, m.candidate), true
		}
	}
	for _, m := range learned {
		if len(t.standsFor) == 0 && containsAll(q.termsIn(m.hits), said) {
			m.score, dropped[t.id] = max(t.score, m.score), true
		}
	}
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
// observation does if all its turns are listed, or if the one is the other in new words.
// A turn does if a listed result came from it, holds all of the question's terms that
// the turn holds, and has as evidence each fact that the turn stands for.
func (l listing) repeats(c *candidate) bool {
	holds := func(listed *candidate, wanted []string) bool {
		return containsAll(l.question.termsIn(listed.hits), l.question.termsIn(wanted))
	}
	if c.is == memory.TypeEvent {
		return slices.ContainsFunc(l.citedBy[c.id], func(listed *candidate) bool {
			return holds(listed, c.written) && !slices.ContainsFunc(c.standsFor, func(other *candidate) bool {
				return other.is == memory.TypeFact && !linked(other, listed)
			})
		})
	}
	if len(c.sources) == 0 {
		return false
	}
	return !slices.ContainsFunc(c.sources, func(id int64) bool { return !l.shown[id] }) ||
		slices.ContainsFunc(l.citedBy[c.sources[0]], func(listed *candidate) bool {
			return linked(c, listed) && slices.Equal(c.sources, listed.sources) && holds(listed, c.hits)
		})
}

// linked reports whether one is evidence for the other.
func linked(a, b *candidate) bool {
	return slices.Contains(a.supports, b.id) || slices.Contains(b.supports, a.id)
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

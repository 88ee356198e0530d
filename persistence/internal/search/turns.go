package search

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/retaind/retaind/memory"
)

// What a turn gains of the scores of the turns before and after it, nearest
// first. It gains more from those before, because answers follow questions.
var (
	fromEarlier = [2]float64{0.5, 0.25}
	fromLater   = [2]float64{0.25, 0.125}
)

// fromDocument is what a turn gains of the score of its whole document.
const fromDocument = 0.3

// A turn is what a chunk has of its event. Other candidates have a zero turn.
type turn struct {
	event         int64
	key, document string
	published     int64
	extracted     bool
	// standsFor are the matching facts and observations in whose place it is shown.
	standsFor []*candidate
}

// A conversation ranks a bank's events in their context, and the facts and
// observations along with the events that they came from.
type conversation struct {
	*recall
	// previous and next link the events whose order is known.
	previous, next map[int64]int64
	documents      map[documentKey]float64
}

// rankWithEvents returns the events that match, and the derived matches with new scores.
func (r *recall) rankWithEvents(ctx context.Context, derived []match) ([]match, error) {
	c := conversation{recall: r, previous: map[int64]int64{}, next: map[int64]int64{}}
	c.lendTerms(derived)
	c.documents = c.documentScores()
	if best := firstOf(sortedMatches(c.score(nil)), 20+2*r.query.Limit); len(best) > 0 {
		if err := c.readNeighbours(ctx, best); err != nil {
			return nil, err
		}
	}
	return sortedMatches(c.score(derived)), nil
}

// lendTerms lets each turn be found by the terms and the vectors of its facts,
// which spell out what the turn only implies.
func (c conversation) lendTerms(derived []match) {
	distances := map[int64]float64{}
	for _, m := range derived {
		if m.is != memory.TypeFact {
			continue
		}
		for _, source := range c.sourcesOf(m.candidate) {
			source.hits = slices.Compact(slices.Sorted(slices.Values(slices.Concat(source.hits, m.hits))))
			distance, embedded := c.facts.distances[0][m.id]
			if nearest, ok := distances[source.id]; embedded && (!ok || distance < nearest) {
				distances[source.id] = distance
			}
		}
	}
	c.events.distances[0] = distances
}

// sourcesOf returns the chunks behind a fact or an observation, of those that have been read.
func (r *recall) sourcesOf(derived *candidate) []*candidate {
	var sources []*candidate
	for _, id := range derived.sources {
		if source := r.events.candidates[id]; source != nil {
			sources = append(sources, source)
		}
	}
	return sources
}

// score returns the scores above 0 of all turns, and of the given facts and observations.
func (c conversation) score(derived []match) map[*candidate]float64 {
	// What matches is mostly in every table, which spreads its ranks as many times wider.
	own := scoreTargets([]target{c.question.target}, fusionOffset*len(c.lookups), c.lookups)[0]
	// An event's best chunk, or else its first, stands for it.
	n := len(c.events.candidates)
	best := make(map[int64]*candidate, n)
	for _, t := range c.events.candidates {
		if other := best[t.event]; other == nil || own[t] > own[other] || own[t] == own[other] && t.id < other.id {
			best[t.event] = t
		}
	}

	scores, gains := make(map[*candidate]float64, n), make(map[*candidate]float64, n)
	for _, t := range c.events.candidates {
		var neighbours float64
		earlier, later := t.event, t.event
		for step := range fromEarlier {
			earlier, later = c.previous[earlier], c.next[later]
			neighbours += fromEarlier[step]*own[best[earlier]] + fromLater[step]*own[best[later]]
		}
		gains[t] = neighbours + fromDocument*c.documents[documentOf(t)]
		// Being in a document that matches is no reason to be found.
		if speaker, date := c.question.boosts(t); own[t] > 0 || t == best[t.event] && boost(neighbours, speaker, date) > 0 {
			scores[t] = boost(own[t]+gains[t], speaker, date)
		}
	}
	for _, m := range derived {
		speaker, date := c.question.boosts(m.candidate)
		sources := c.sourcesOf(m.candidate)
		if len(sources) == 0 {
			scores[m.candidate] = boost(own[m.candidate]*(1+fromDocument), speaker, date)
		}
		for _, t := range sources {
			// One that has no merit of its own would only repeat its turn.
			if speaker, said := c.question.boosts(t); own[m.candidate] > 0 || date > said || c.question.vague {
				scores[m.candidate] = max(scores[m.candidate], boost(own[m.candidate]+gains[t], speaker, max(date, said)))
			}
		}
	}
	return scores
}

// A documentKey names a document. The events of one day that have none count as one.
type documentKey struct {
	document string
	day      time.Time
}

func documentOf(t *candidate) documentKey {
	if t.document == "" {
		return documentKey{day: t.local(t.time).Truncate(24 * time.Hour)}
	}
	return documentKey{document: t.document}
}

// documentScores gives each document the share of the question's weight that its
// turns hold together. A term weighs by its rarity among the documents that were read.
func (c conversation) documentScores() map[documentKey]float64 {
	scores := map[documentKey]float64{}
	holders := map[string]map[documentKey]bool{}
	for _, term := range c.question.terms {
		holders[term.Text] = map[documentKey]bool{}
	}
	for _, t := range c.events.candidates {
		scores[documentOf(t)] = 0
		for _, term := range t.hits {
			if holders[term] != nil {
				holders[term][documentOf(t)] = true
			}
		}
	}
	var total float64
	for _, term := range c.question.terms {
		if documents := holders[term.Text]; len(documents) > 0 {
			weight := term.Weight * rarity(float64(len(documents)), float64(len(scores)))
			total += weight
			for document := range documents {
				scores[document] += weight
			}
		}
	}
	total /= c.question.worth(func(term string) bool { return len(holders[term]) > 0 })
	for document := range scores {
		scores[document] /= max(total, math.SmallestNonzeroFloat64)
	}
	return scores
}

// readNeighbours finds the two events before and after each of the turns, which
// come best first. It reads the new ones only beside the very best, since they have
// little score of their own. Events with no document are one conversation.
func (c conversation) readNeighbours(ctx context.Context, turns []match) error {
	events, documents, published := make([]int64, len(turns)), make([]string, len(turns)), make([]int64, len(turns))
	for i, t := range turns {
		events[i], documents[i], published[i] = t.event, t.document, t.published
	}
	unread := map[int64]bool{}
	batch := newBatch()
	preferIndexOrder(batch)
	c.events.queue(batch, `
		SELECT t.event,
			ARRAY(SELECT id FROM `+liveEvents+` AND document = t.document AND (published, id) < (t.published, t.event)
				ORDER BY published DESC, id DESC LIMIT 2),
			ARRAY(SELECT id FROM `+liveEvents+` AND document = t.document AND (published, id) > (t.published, t.event)
				ORDER BY published, id LIMIT 2)
		FROM unnest(@events::bigint[], @documents::text[], @published::bigint[]) t (event, document, published)`,
		pgx.NamedArgs{"events": events, "documents": documents, "published": published},
	).Query(func(rows pgx.Rows) error {
		var event int64
		var earlier, later []int64
		_, err := pgx.ForEachRow(rows, []any{&event, &earlier, &later}, func() error {
			slices.Reverse(earlier)
			run := slices.Concat(earlier, []int64{event}, later)
			for i, id := range run {
				if slices.Contains(firstOf(events, 10+c.query.Limit), event) {
					unread[id] = true
				}
				if i > 0 {
					c.previous[id], c.next[run[i-1]] = run[i-1], id
				}
			}
			return nil
		})
		return err
	})
	if err := send(ctx, c.pool, batch); err != nil {
		return err
	}

	for _, t := range c.events.candidates {
		delete(unread, t.event)
	}
	batch = newBatch()
	if len(unread) > 0 {
		c.events.read(batch, `SELECT `+firstChunk("n.event")+` FROM unnest(@events::bigint[]) n (event)`,
			pgx.NamedArgs{"events": slices.Collect(maps.Keys(unread))})
	}
	return send(ctx, c.pool, batch)
}

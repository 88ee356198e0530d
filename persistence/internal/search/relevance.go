package search

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/retaind/retaind/persistence/internal/terms"
)

const (
	// lengthPenalty is the share of a score that depends on how much else a row says.
	lengthPenalty = 0.2
	// fusionOffset flattens reciprocal rank fusion. It is below the usual 60, so
	// that the best of one ranking beats what is mediocre in both.
	fusionOffset = 10
)

// held yields, once each, the keys of wanted that find a row with the stored terms.
func held[V any](stored []string, wanted map[string]V) iter.Seq[string] {
	return func(yield func(string) bool) {
		previous := ""
		for _, term := range stored { // sorted, so those with one initial are adjacent
			initial := terms.Initial(term)
			if initial != "" && initial != previous {
				if _, ok := wanted[initial]; ok && !yield(initial) {
					return
				}
			}
			if _, ok := wanted[term]; ok && term != initial && !yield(term) {
				return
			}
			previous = initial
		}
	}
}

// frequency is the number of rows that hold a term: counted if its postings are
// complete, and else estimated from the sample.
func (s *lookup) frequency(term string) float64 {
	if s.exhausted() {
		return float64(s.inSample[term])
	}
	if s.complete(term) {
		return float64(max(len(s.postings[term]), s.inSample[term]))
	}
	estimate := (float64(s.inSample[term]) + 0.5) * float64(s.size) / sampleSize
	return float64(len(s.postings[term])) + estimate
}

func (s *lookup) complete(term string) bool {
	ids, probed := s.postings[term]
	return probed && len(ids) < s.limits.postings
}

// weigh is a term's weight times its inverse document frequency, as in BM25.
func weigh(term terms.Term, lookups ...*lookup) float64 {
	var size, frequency float64
	for _, s := range lookups {
		size += float64(max(s.size, s.sampled))
		frequency += s.frequency(term.Text)
	}
	return term.Weight * rarity(frequency, size)
}

func rarity(holders, all float64) float64 { return math.Log((all + 1) / (min(holders, all) + 0.5)) }

// weightiest returns a target's terms, the most telling first.
func (s *lookup) weightiest(n target) []terms.Term {
	return slices.SortedStableFunc(slices.Values(n.terms), func(a, b terms.Term) int {
		return cmp.Or(cmp.Compare(weigh(b, s), weigh(a, s)), cmp.Compare(len(b.Text), len(a.Text)))
	})
}

func (s *lookup) termsToProbe() []string {
	var probed []string
	for _, n := range s.targets {
		if n.statement != "" {
			probed = append(probed, n.statement)
		}
		for i, term := range firstOf(s.weightiest(n), s.limits.terms) {
			// GIN reads a whole posting list, whatever the LIMIT.
			plentiful := s.passing[term.Text] >= s.limits.enough && s.frequency(term.Text) > float64(2*s.limits.postings)
			if i == 0 || !plentiful {
				probed = append(probed, term.Text)
			}
		}
	}
	slices.Sort(probed)
	return slices.Compact(probed)
}

// shortlist returns the rows that look best by the postings alone.
func (s *lookup) shortlist(n target) []int64 {
	scores := map[int64]float64{}
	for _, term := range n.terms {
		weight := weigh(term, s)
		for _, id := range s.postings[term.Text] {
			scores[id] += weight
		}
	}
	for _, id := range s.postings[n.statement] {
		scores[id] = math.Inf(1)
	}
	type scored struct {
		id    int64
		score float64
	}
	all := make([]scored, 0, len(scores))
	for id, score := range scores {
		all = append(all, scored{id, score})
	}
	slices.SortFunc(all, func(a, b scored) int { return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(b.id, a.id)) })
	var ids []int64
	for _, best := range firstOf(all, max(s.limits.keep, s.limits.shortlist)) {
		ids = append(ids, best.id)
	}
	return ids
}

// combinations returns queries for the good rows that postings miss, because
// they were cut short: those that hold several common terms.
func (s *lookup) combinations(n target) []string {
	var rare, common []string
	for _, term := range s.weightiest(n) {
		switch {
		case !s.complete(term.Text):
			common = append(common, term.Text)
		case len(s.postings[term.Text]) > 0:
			rare = append(rare, term.Text)
		}
	}
	if len(common) == 0 {
		return nil
	}
	common = firstOf(common, 6)
	var queries []string
	add := func(set ...string) {
		if query := terms.All(set...); len(set) > 1 && !slices.Contains(queries, query) {
			queries = append(queries, query)
		}
	}
	// The shortlist can't tell which holders of a rare term hold a common one too.
	if len(rare) > 0 && len(s.postings[rare[0]]) > s.limits.keep {
		add(rare[0], common[0])
	}
	add(common...)
	add(firstOf(common, 2)...)
	for i := range slices.Backward(common) {
		add(slices.Concat(common[:i], common[i+1:])...)
	}
	return firstOf(queries, s.limits.combinations)
}

// A match is a candidate with its score for one target.
type match struct {
	*candidate
	score float64
}

// byScore puts the best first, and among equals the newest.
func byScore(a, b match) int {
	if a.score != b.score {
		return cmp.Compare(b.score, a.score)
	}
	return cmp.Or(b.time.Compare(a.time), cmp.Compare(b.id, a.id))
}

// scoreTargets returns, for each target, the candidates that match it with their
// scores from 0 to 1. offset is that of rank fusion.
func scoreTargets(targets []target, offset int, lookups []*lookup) []map[*candidate]float64 {
	holders := map[string][]*candidate{}
	for _, s := range lookups {
		for _, c := range s.candidates {
			for _, term := range c.hits {
				holders[term] = append(holders[term], c)
			}
		}
	}

	all := make([]map[*candidate]float64, len(targets))
	for i, n := range targets {
		scores := textScores(n, holders, lookups)
		if nearness := vectorScores(i, lookups); len(nearness) > 0 {
			scores = fuse(offset, scores, nearness)
		}
		for _, c := range holders[n.statement] {
			scores[c] = 1
		}
		all[i] = scores
	}
	return all
}

// textScores gives each row the share of the target's weight that it holds, less
// a little for whatever else it says.
func textScores(n target, holders map[string][]*candidate, lookups []*lookup) map[*candidate]float64 {
	scores := map[*candidate]float64{}
	var total float64
	for _, term := range n.terms {
		if len(holders[term.Text]) == 0 {
			continue
		}
		weight := weigh(term, lookups...)
		total += weight
		for _, c := range holders[term.Text] {
			scores[c] += weight
		}
	}
	total /= n.worth(func(term string) bool { return len(holders[term]) > 0 })
	for c := range scores {
		const typicalTerms = 12
		length := float64(len(c.terms))
		scores[c] *= (1 - lengthPenalty*length/(length+typicalTerms)) / total
	}
	return scores
}

// worth is the score for having all of the terms that some row holds. If those are
// only the "what" and the "10" of "What happened on 10 April?", the date must count for more.
func (n target) worth(held func(term string) bool) float64 {
	var best float64
	for _, term := range n.terms {
		if n.dated && held(term.Text) {
			best = max(best, term.Weight)
		}
	}
	return cmp.Or(best, 1)
}

func vectorScores(target int, lookups []*lookup) map[*candidate]float64 {
	scores := map[*candidate]float64{}
	for _, s := range lookups {
		for id, distance := range s.distances[target] {
			if c := s.candidates[id]; c != nil {
				scores[c] = -distance
			}
		}
	}
	return scores
}

// fuse combines scores that don't compare, by their ranks. Equals share a rank.
// A fused score stays below 1, which is kept for the same statement.
func fuse(offset int, rankings ...map[*candidate]float64) map[*candidate]float64 {
	fused := map[*candidate]float64{}
	for _, scores := range rankings {
		matches, place := sortedMatches(scores), 1
		for i, m := range matches {
			if i > 0 && m.score < matches[i-1].score {
				place = i + 1
			}
			fused[m.candidate] += float64(offset) / float64((offset+place)*len(rankings))
		}
	}
	return fused
}

func sortedMatches(scores map[*candidate]float64) []match {
	matches := make([]match, 0, len(scores))
	for c, score := range scores {
		matches = append(matches, match{c, score})
	}
	slices.SortFunc(matches, byScore)
	return matches
}

// withNewest appends the lookups' other candidates to matches, newest first.
func withNewest(matches []match, lookups ...*lookup) []match {
	rest := map[*candidate]float64{}
	for _, s := range lookups {
		for _, c := range s.candidates {
			rest[c] = 0
		}
	}
	for _, m := range matches {
		delete(rest, m.candidate)
	}
	return append(matches, sortedMatches(rest)...)
}

func firstOf[T any](all []T, n int) []T { return all[:min(n, len(all))] }

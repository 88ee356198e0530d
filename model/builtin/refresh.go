package builtin

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/retaind/retaind/memory"
)

const (
	maxRefreshLines = 10
	maxRefreshBytes = 8 << 10
)

// refresh lists the observations that share the most words with the question.
func refresh(question string, observations []memory.Observation) string {
	if len(observations) == 0 {
		return "Nothing is known about this yet."
	}
	terms := searchTerms(question)
	shared := make(map[int64]int, len(observations))
	for _, o := range observations {
		for term := range searchTerms(o.Text) {
			if terms[term] {
				shared[o.ID]++
			}
		}
	}
	ranked := slices.SortedStableFunc(slices.Values(observations), func(a, b memory.Observation) int {
		return cmp.Or(shared[b.ID]-shared[a.ID], b.StatedAt.Compare(a.StatedAt))
	})
	var out strings.Builder
	for _, o := range ranked[:min(len(ranked), maxRefreshLines)] {
		if out.Len() > maxRefreshBytes {
			break
		}
		out.WriteString("- " + o.Text + "\n")
	}
	return strings.TrimSpace(out.String())
}

var stopWords = wordSet(`a about an and are did do does for how i in is it my of on the to was what when where which who why`)

// searchTerms gives words without a final "s", and Chinese characters singly.
func searchTerms(text string) map[string]bool {
	terms := map[string]bool{}
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), isSeparator) {
		if !stopWords[word] {
			terms[strings.TrimRight(word, "'s")] = true
		}
		for _, r := range word {
			if unicode.Is(unicode.Han, r) {
				terms[string(r)] = true
			}
		}
	}
	return terms
}

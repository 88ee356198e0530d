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

// refresh lists the observations that share the most words with the question. If it
// is to cite them, it leaves out those that share fewer than the best one.
func refresh(p memory.Prompt) (answer memory.Answer) {
	observations := p.Observations
	if len(observations) == 0 {
		return memory.Answer{Text: "Nothing is known about this yet."}
	}
	terms := searchTerms(p.Question)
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
		if out.Len() > maxRefreshBytes || p.Cite && shared[o.ID] < shared[ranked[0].ID] {
			break
		}
		if p.Cite {
			answer.Sources = append(answer.Sources, o.ID)
		}
		out.WriteString("- " + o.Text + "\n")
	}
	answer.Text = strings.TrimSpace(out.String())
	return answer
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

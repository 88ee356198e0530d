package memory

import (
	"hash/fnv"
	"strings"
)

// statementKey is the same for texts that differ only in case, spacing and
// final punctuation. Other punctuation counts: 1.5 is not 15.
func statementKey(text string) string {
	return strings.TrimRight(strings.Join(strings.Fields(strings.ToLower(text)), " "), " .!。！")
}

// Key is the same for facts that say the same word for word. It is stored, and is never 0.
func (f Fact) Key() int64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(statementKey(f.Text))) // a hash takes every write
	return int64(hash.Sum64() | 1)
}

// Restated answers a consolidation with no model, if each of its facts repeats one of
// its observations word for word, or the latest fact of one. The answer has been checked.
func (p Prompt) Restated() (Answer, bool) {
	known := make(map[int64]bool, 2*len(p.Observations))
	for _, o := range p.Observations {
		known[Fact{Text: o.Text}.Key()], known[o.FactKey] = true, true
	}
	for _, f := range p.Facts {
		if !known[f.Key()] {
			return Answer{}, false
		}
	}
	// A fact that an answer leaves out joins the observation that it repeats.
	answer, err := p.Check(Answer{})
	return answer, err == nil
}

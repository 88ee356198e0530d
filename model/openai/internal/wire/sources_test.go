package wire_test

import (
	"slices"
	"testing"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/openai/internal/wire"
)

func TestAnAnswerCitesWhatItListsOrEverythingIfItHasNoList(t *testing.T) {
	p := memory.Prompt{Task: memory.Refresh, Cite: true, Question: "Who?", Observations: []memory.Observation{{ID: 7}, {ID: 8}}}
	for content, want := range map[string][]int64{
		`{"sources": ["o2"], "answer": "Ana"}`:          {8},
		`{"sources": ["O2", 1, "o2"], "answer": "Ana"}`: {7, 8},
		`{"sources": [], "answer": "Nobody"}`:           nil,
		`{"answer": "Ana"}`:                             {7, 8},
	} {
		answer, err := wire.DecodeAnswer(p, content)
		if err == nil {
			answer, err = p.Check(answer)
		}
		if err != nil || !slices.Equal(answer.Sources, want) {
			t.Errorf("%s cites %v (%v), want %v", content, answer.Sources, err, want)
		}
	}
	if _, err := p.Check(memory.Answer{Text: "Ana", Sources: []int64{7, 9}}); err == nil {
		t.Error("an invented source was accepted")
	}
}

package search_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/retaind/retaind/persistence/internal/search"
)

func TestRelatedGivesEachTextItsBestThenTheNewest(t *testing.T) {
	bothWays(t, func(t *testing.T, b bank, bury func()) {
		b.observation(row{text: "Ana drinks green tea."})
		b.observation(row{text: "Bob drinks tea."})
		b.observation(row{text: "曼婷很多年前住在北京的一条胡同里。"})
		b.observation(row{text: "Ana drinks green tea daily.", history: true})
		bury()
		b.observation(row{text: "older", day: 1})
		b.observation(row{text: "newest", day: 2})
		expect(t, b.related(4, nil, "Ana drinks green tea daily.", "曼婷搬到了上海。"),
			"Ana drinks green tea.", "曼婷很多年前住在北京的一条胡同里。", "Bob drinks tea.", "newest")
	})
}

func TestRelatedAlwaysFindsTheSameStatement(t *testing.T) {
	b := openBank(t)
	b.many(1100, "Ana likes tea and coffee %d")
	texts := []string{"Ana likes tea.", "It is as it is.", "…"}
	for i := range 37 {
		texts = append(texts, fmt.Sprintf("Ana likes tea and coffee %d", 20*i))
	}
	for _, text := range texts[:3] {
		b.observation(row{text: text, day: -200})
	}
	b.many(search.SampleSize, "Ana likes tea %d")
	got := b.related(len(texts), nil, texts...)
	slices.Sort(got)
	expect(t, got, slices.Sorted(slices.Values(texts))...)
}

func TestRelatedFindsWhatAFactContradictsAmongCommonTerms(t *testing.T) {
	b := openBank(t)
	b.many(500, "Ana has cousin %d")
	b.many(500, "Cousin %d lives abroad")
	b.observation(row{text: "Ana lives in Paris."})
	b.many(search.SampleSize, "padding %d")
	texts := append(slices.Repeat([]string{"padding"}, 39), "Ana lives in Rome.")
	if got := b.related(48, nil, texts...); !slices.Contains(got[:2], "Ana lives in Paris.") {
		t.Errorf("got %q, want Paris among the first two", got)
	}
}

func TestRelatedRefusesVectorsThatDoNotMatchItsTexts(t *testing.T) {
	b := openBank(t)
	if _, err := search.Related(t.Context(), b.pool, b.name, []string{"a", "b"}, [][]float32{{1}}, 1); err == nil {
		t.Error("one vector was accepted for two texts")
	}
}

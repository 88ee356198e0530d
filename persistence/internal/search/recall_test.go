package search_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/persistence/internal/search"
)

func TestRecallAnswersKeywordsAndQuestions(t *testing.T) {
	bothWays(t, func(t *testing.T, b bank, bury func()) {
		answers := map[string]string{
			"Where does Ana like to go hiking?": "Ana hikes in Green Meadow Park.",
			"what is ana's job":                 "Ana has a job as a nurse.",
			"cafe zoe":                          "Ana met Zoë at the CAFÉ.",
			"The Who":                           "Ana saw The Who.",
			"猫":                                 "我养了一只猫叫咪咪。",
			"我喜欢弹什么乐器？":                         "我很喜欢弹钢琴。",
			"你还记得我去过哪个公园吗":                      "周末去了绿禾公园散步。",
		}
		for _, text := range answers {
			b.fact(row{text: text})
		}
		b.fact(row{text: "Ana asked what it is.", day: 1})
		b.fact(row{text: "你还记得我喜欢什么吗", day: 1})
		bury()
		for question, want := range answers {
			expect(t, b.recalled(memory.Query{Text: question, Limit: 1}), want)
		}
		expect(t, b.recalled(memory.Query{Text: "submarine"}))
	})
}

func TestRecallWeighsRareTermsMore(t *testing.T) {
	bothWays(t, func(t *testing.T, b bank, bury func()) {
		b.fact(row{text: "Bob keeps a small herd of alpacas."})
		b.many(20, "Ana likes number %d")
		bury()
		expect(t, b.recalled(memory.Query{Text: "Ana likes alpacas", Limit: 1}), "Bob keeps a small herd of alpacas.")
	})
}

func TestRecallFindsWhereCommonTermsMeet(t *testing.T) {
	b := openBank(t)
	b.many(600, "green %d")
	b.many(600, "meadow %d")
	b.many(600, "park %d")
	b.fact(row{text: "Ana walked in Green Meadow Park."})
	b.many(search.SampleSize, "padding %d")
	expect(t, b.recalled(memory.Query{Text: "Green Meadow Park", Limit: 1}), "Ana walked in Green Meadow Park.")
}

func TestRecallFiltersBeforeAnyCap(t *testing.T) {
	b := openBank(t)
	b.many(1100, "tea %d")
	b.fact(row{text: "tea at work", day: 1, tags: []string{"work"}})
	b.observation(row{text: "tea at home", day: 2, tags: []string{"home", "drink"}})
	b.fact(row{text: "tea in bed", day: 3, tags: []string{"home"}})
	b.many(search.SampleSize, "more tea %d")
	for _, text := range []string{"tea", "submarine tea", ""} {
		expect(t, b.recalled(memory.Query{Text: text, Tags: []string{"home"}}), "tea in bed", "tea at home")
		expect(t, b.recalled(memory.Query{Text: text, Tags: []string{"drink", "home"}}), "tea at home")
		expect(t, b.recalled(memory.Query{Text: text, Tags: []string{"drink", "work"}}))
		expect(t, b.recalled(memory.Query{Text: text, Since: day(3), Tags: []string{}}), "tea in bed")
		expect(t, b.recalled(memory.Query{Text: text, Since: day(1), Until: day(2)}), "tea at home", "tea at work")
	}
}

func TestRecallKeepsToItsCaps(t *testing.T) {
	b := openBank(t)
	b.many(2*search.SampleSize, "tea %d")
	for limit, want := range map[int]int{0: 10, -1: 10, 3: 3, 1 << 40: 100} {
		if got := len(b.recall(memory.Query{Text: "tea", Limit: limit})); got != want {
			t.Errorf("limit %d gave %d results, want %d", limit, got, want)
		}
	}
	b.fact(row{text: "red wine", day: 3})       // 2 tokens
	b.fact(row{text: "red wine is it", day: 2}) // 4
	b.fact(row{text: "red wine 酒", day: 1})     // 4
	b.fact(row{text: "wine"})                   // 1
	expect(t, b.recalled(memory.Query{Text: "red wine", MaxTokens: 7}), "red wine", "red wine is it", "wine")
	expect(t, b.recalled(memory.Query{Text: "red", MaxTokens: 1}))
}

func TestRecallWithoutKeywordsGivesTheNewest(t *testing.T) {
	bothWays(t, func(t *testing.T, b bank, bury func()) {
		b.fact(row{text: "third", day: 3})
		b.observation(row{text: "second", day: 2})
		b.fact(row{text: "first", day: 1})
		b.observation(row{text: "history", day: 4, history: true})
		bury()
		for _, text := range []string{"", " ?", "What do you know about me?", "你还记得我吗"} {
			expect(t, b.recalled(memory.Query{Text: text, Limit: 3}), "third", "second", "first")
		}
	})
}

func TestRecallDoesNotRepeatAnObservationAsAFact(t *testing.T) {
	bothWays(t, func(t *testing.T, b bank, bury func()) {
		covered := b.fact(row{text: "Ana likes tea."})
		detailed := b.fact(row{text: "Ana bought a tin of smoked tea in Porto last winter."})
		b.observation(row{text: "Ana likes green tea.", facts: []int64{covered, detailed}})
		b.fact(row{text: "ana likes green tea"}) // not yet consolidated
		bury()
		expect(t, b.recalled(memory.Query{Text: "tea"}),
			"Ana likes green tea.", "Ana bought a tin of smoked tea in Porto last winter.")
	})
}

func TestRecallMarksOutdatedFactsAndListsThemLast(t *testing.T) {
	bothWays(t, func(t *testing.T, b bank, bury func()) {
		paris, cat := b.fact(row{text: "Ana lives in Paris."}), b.fact(row{text: "Ana has a cat."})
		b.observation(row{text: "Ana lives in Paris with a cat.", facts: []int64{paris, cat}, history: true})
		b.observation(row{text: "Ana lives in Rome.", facts: []int64{cat}})
		bury()
		var got []string
		for _, r := range b.recall(memory.Query{Text: "Does Ana live in Paris?"}) {
			got = append(got, fmt.Sprint(r.Text, " ", r.Outdated))
		}
		expect(t, got, "Ana lives in Rome. false", "Ana has a cat. false", "Ana lives in Paris. true")
		expect(t, b.recalled(memory.Query{Text: "Where does Ana live?", Limit: 1}), "Ana lives in Rome.")
	})
}

func TestRecallCitesSources(t *testing.T) {
	b := openBank(t)
	first, second := b.chunk("m-1", "", 1), b.chunk("m-2", "chat", 2)
	fact := b.fact(row{text: "Ana drank tea in Porto.", day: 1, tags: []string{"trip"}, sources: []int64{first}})
	other := b.fact(row{text: "Unrelated.", sources: []int64{first, second}})
	observation := b.observation(row{text: "Ana likes tea.", day: 2, facts: []int64{fact, other}})
	m1 := memory.Source{EventID: "m-1", Time: day(1)}
	m2 := memory.Source{EventID: "m-2", DocumentID: "chat", Time: day(2)}
	want := []memory.Recalled{
		{ID: observation, Type: "observation", Text: "Ana likes tea.", Time: day(2), Sources: []memory.Source{m2, m1}, SourceCount: 2},
		{
			ID: fact, Type: "fact", Text: "Ana drank tea in Porto.", Time: day(1), Speaker: "Ana",
			Tags: []string{"trip"}, Sources: []memory.Source{m1}, SourceCount: 1,
		},
	}
	if diff := cmp.Diff(want, b.recall(memory.Query{Text: "tea"}), cmpopts.IgnoreFields(memory.Recalled{}, "Score")); diff != "" {
		t.Errorf("results (-want +got):\n%s", diff)
	}
}

func TestRecallBoundsSourcesAndCountsThemAll(t *testing.T) {
	b := openBank(t)
	var facts []int64
	for i := range search.MaxTracedFacts + 5 {
		facts = append(facts, b.fact(row{text: "again", sources: []int64{b.chunk(fmt.Sprint(i), "", i)}}))
	}
	b.observation(row{text: "tea", facts: facts})
	got := b.recall(memory.Query{Text: "tea"})[0]
	if len(got.Sources) != search.MaxCitedSources || got.SourceCount != len(facts) || got.Sources[0].EventID != fmt.Sprint(len(facts)-1) {
		t.Errorf("got %+v, want the newest %d of %d sources", got, search.MaxCitedSources, len(facts))
	}
}

func TestSearchStaysInItsBankWhenPrefixesCollide(t *testing.T) {
	bothWays(t, func(t *testing.T, b bank, bury func()) {
		b.exec(`UPDATE facts SET bank = 'other' WHERE id = $1`, b.fact(row{text: "a secret"}))
		b.exec(`UPDATE observations SET bank = 'other' WHERE id = $1`, b.observation(row{text: "a secret"}))
		bury()
		b.observation(row{text: "mine"})
		expect(t, b.recalled(memory.Query{Text: "a secret"}))
		expect(t, b.related(1, nil, "a secret"), "mine")
	})
}

func TestRecallTakesAnyInputAsText(t *testing.T) {
	b := openBank(t)
	const odd = `it's a\b' & !(x:*) | @bank {table} $1`
	b.fact(row{text: odd, tags: []string{odd}})
	b.many(search.SampleSize, "padding %d")
	expect(t, b.recalled(memory.Query{Text: odd + "\x00\xff" + strings.Repeat("é", 1<<16), Tags: []string{odd}}), odd)
	expect(t, b.recalled(memory.Query{Tags: []string{"\x00"}}))
	for _, b.name = range []string{"unknown", "", "\x00", "\xff"} {
		if got := b.recall(memory.Query{}); got == nil || len(got) > 0 {
			t.Errorf("bank %q gave %#v, want an empty list", b.name, got)
		}
	}
}

package memory_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/retaind/retaind/memory"
)

func inMonth(m int) time.Time { return time.Date(2026, time.Month(m), 1, 0, 0, 0, 0, time.UTC) }

func ExamplePrompt_Check() {
	p := memory.Prompt{
		Task:         memory.Consolidate,
		Observations: []memory.Observation{{ID: 7, Text: "Ana lives in Rome.", StatedAt: inMonth(3)}},
		Facts: []memory.Fact{
			{ID: 1, Text: "Ana lives in Paris.", StatedAt: inMonth(1)},
			{ID: 2, Text: "Ana has a cat.", StatedAt: inMonth(1)},
		},
	}
	// The model takes late news for the latest, and overlooks the cat.
	a, err := p.Check(memory.Answer{Changes: []memory.Change{{Action: memory.Supersede, Facts: []int64{1}, Observations: []int64{7}}}})
	if err != nil {
		panic(err)
	}
	for _, c := range a.Changes {
		fmt.Println(c.Action, c.Text, c.Observations)
	}
	// Output:
	// create Ana has a cat. []
	// archive Ana lives in Paris. [7]
}

func TestCheckCompletesAndCleansFacts(t *testing.T) {
	t.Parallel()
	p := memory.Prompt{Task: memory.Extract, Chunks: []memory.Chunk{
		{ID: 1, Name: "Ana", Role: "user", Time: inMonth(5)},
		{ID: 2, Role: "assistant", Time: inMonth(2)},
	}}
	a, err := p.Check(memory.Answer{Facts: []memory.Fact{
		{ID: 9, Text: " a\x00b\xff ", Sources: []int64{2, 1, 2}, StatedAt: inMonth(12)},
		{Text: "c", Sources: []int64{2}, Time: inMonth(1)},
		{Text: "c", Sources: []int64{2}},
		{Text: "c", Sources: []int64{1}, Speaker: "Bo", Time: time.Date(99999, 1, 1, 0, 0, 0, 0, time.UTC)},
		{Text: " … ", Sources: []int64{1}},
	}})
	want := []memory.Fact{
		{Text: "ab\uFFFD", Speaker: "Ana", Time: inMonth(5), StatedAt: inMonth(5), Sources: []int64{1, 2}},
		{Text: "c", Speaker: "assistant", Time: inMonth(1), StatedAt: inMonth(2), Sources: []int64{2}},
		{Text: "c", Speaker: "Bo", Time: inMonth(5), StatedAt: inMonth(5), Sources: []int64{1}},
	}
	if diff := cmp.Diff(want, a.Facts); diff != "" || err != nil {
		t.Errorf("error %v, diff:\n%s", err, diff)
	}
}

func TestOneFlawFailsTheWholeAnswerAndKeepsItsUsage(t *testing.T) {
	t.Parallel()
	one, two, huge := []int64{1}, []int64{2}, strings.Repeat("secret ", 70_000)
	good := memory.Fact{Text: "secret", Sources: one}
	for name, c := range map[string]struct {
		task memory.Purpose
		memory.Answer
	}{
		"invented source":      {memory.Extract, memory.Answer{Facts: []memory.Fact{good, {Text: "secret", Sources: two}}}},
		"no source":            {memory.Extract, memory.Answer{Facts: []memory.Fact{good, {Text: "secret"}}}},
		"huge fact":            {memory.Extract, memory.Answer{Facts: []memory.Fact{good, {Text: huge, Sources: one}}}},
		"huge speaker":         {memory.Extract, memory.Answer{Facts: []memory.Fact{{Text: "a", Speaker: huge, Sources: one}}}},
		"only blanks":          {memory.Extract, memory.Answer{Facts: []memory.Fact{{Text: "\x00", Sources: one}}}},
		"endless list":         {memory.Extract, memory.Answer{Facts: slices.Repeat([]memory.Fact{good}, 10_001)}},
		"invented fact":        {memory.Consolidate, memory.Answer{Changes: []memory.Change{{Action: memory.Create, Facts: two}}}},
		"invented observation": {memory.Consolidate, memory.Answer{Changes: []memory.Change{{Action: memory.Create, Facts: one, Observations: two}}}},
		"invented successor":   {memory.Consolidate, memory.Answer{Changes: []memory.Change{{Action: memory.Archive, Facts: one, OutdatedBy: 2}}}},
		"invented action":      {memory.Consolidate, memory.Answer{Changes: []memory.Change{{Action: "secret", Facts: one}}}},
		"huge observation":     {memory.Consolidate, memory.Answer{Changes: []memory.Change{{Action: memory.Create, Facts: one, Text: huge}}}},
		"blank refresh":        {memory.Refresh, memory.Answer{Text: "\n"}},
		"huge refresh":         {memory.Refresh, memory.Answer{Text: huge}},
	} {
		p := memory.Prompt{Task: c.task, Chunks: []memory.Chunk{{ID: 1}}, Facts: []memory.Fact{{ID: 1}}, Observations: []memory.Observation{{ID: 1}}}
		c.Usage = memory.Usage{Input: 3, Output: 4}
		a, err := p.Check(c.Answer)
		if err == nil || strings.Contains(err.Error(), "secret") || !cmp.Equal(a, memory.Answer{Usage: c.Usage}) {
			t.Errorf("%s: got %+.40v, %.80v", name, a, err)
		}
	}
}

func TestConsolidationIsNormalised(t *testing.T) {
	t.Parallel()
	type (
		changes = []memory.Change
		ids     = []int64
	)
	// A fact's id is the month that it was stated in. The observation is from March.
	for name, c := range map[string]struct {
		facts      map[int64]string
		said, want changes
	}{
		"equal facts fold, however they are worded": {
			map[int64]string{1: "Tea.", 2: "tea", 4: "TEA!"},
			changes{{Action: memory.Create, Text: "Likes tea", Facts: ids{1}}, {Action: memory.Create, Text: "Enjoys tea", Facts: ids{2}}},
			changes{{Action: memory.Create, Text: "Likes tea", Facts: ids{1, 2, 4}}},
		},
		"numbers that differ do not": {
			map[int64]string{1: "1.5", 2: "15"}, nil,
			changes{{Action: memory.Create, Text: "1.5", Facts: ids{1}}, {Action: memory.Create, Text: "15", Facts: ids{2}}},
		},
		"a repeat does not supersede itself": {
			map[int64]string{4: "rome"},
			changes{{Action: memory.Supersede, Facts: ids{4}, Observations: ids{30}}},
			changes{{Action: memory.Update, Text: "Rome", Facts: ids{4}, Observations: ids{30}}},
		},
		"a later fact is not archived": {
			map[int64]string{6: "Paris"},
			changes{{Action: memory.Archive, Facts: ids{6}, Observations: ids{30}}},
			changes{{Action: memory.Supersede, Text: "Paris", Facts: ids{6}, Observations: ids{30}}},
		},
		"a restated observation outlasts what came between": {
			map[int64]string{4: "Paris", 6: "Rome"},
			changes{{Action: memory.Supersede, Facts: ids{4}, Observations: ids{30}}},
			changes{
				{Action: memory.Update, Text: "Rome", Facts: ids{6}, Observations: ids{30}},
				{Action: memory.Archive, Text: "Paris", Facts: ids{4}, Observations: ids{30}},
			},
		},
		"an update of what is superseded is history": {
			map[int64]string{4: "Rome", 6: "Paris"},
			changes{{Action: memory.Update, Facts: ids{4}, Observations: ids{30}}, {Action: memory.Supersede, Facts: ids{6}, Observations: ids{30}}},
			changes{
				{Action: memory.Supersede, Text: "Paris", Facts: ids{6}, Observations: ids{30}},
				{Action: memory.Archive, Text: "Rome", Facts: ids{4}, OutdatedBy: 6},
			},
		},
		"a second rewording does not erase the first": {
			map[int64]string{4: "flat", 5: "cat"},
			changes{
				{Action: memory.Update, Text: "Rome, in a flat", Facts: ids{4}, Observations: ids{30}},
				{Action: memory.Update, Text: "Rome, with a cat", Facts: ids{5}, Observations: ids{30}},
			},
			changes{
				{Action: memory.Update, Text: "Rome, in a flat", Facts: ids{4}, Observations: ids{30}},
				{Action: memory.Create, Text: "Rome, with a cat", Facts: ids{5}},
			},
		},
		"a placeholder replaces nothing": {
			map[int64]string{4: "cat"},
			changes{{Action: memory.Update, Text: "...", Facts: ids{4}, Observations: ids{30}}},
			changes{{Action: memory.Create, Text: "cat", Facts: ids{4}}},
		},
		"nothing changes without evidence": {
			nil, changes{{Action: memory.Update, Text: "Oslo", Observations: ids{30}}, {Action: memory.Supersede, Text: "Oslo", Observations: ids{30}}}, nil,
		},
	} {
		p := memory.Prompt{Task: memory.Consolidate, Observations: []memory.Observation{{ID: 30, Text: "Rome", StatedAt: inMonth(3)}}}
		for month := range 12 {
			if text, ok := c.facts[int64(month)]; ok {
				p.Facts = append(p.Facts, memory.Fact{ID: int64(month), Text: text, StatedAt: inMonth(month)})
			}
		}
		a, err := p.Check(memory.Answer{Changes: c.said})
		if diff := cmp.Diff(c.want, a.Changes); diff != "" || err != nil {
			t.Errorf("%s: error %v, diff:\n%s", name, err, diff)
		}
	}
}

func TestAnyConsolidationCanBeStoredAsItIs(t *testing.T) {
	t.Parallel()
	text := rapid.SampledFrom([]string{"Paris", "paris.", "Rome", "Oslo", "Bern", "Riga"})
	month := rapid.Map(rapid.IntRange(1, 3), inMonth)
	action := rapid.SampledFrom([]memory.Action{memory.Create, memory.Update, memory.Merge, memory.Supersede, memory.Archive})
	cases := rapid.Custom(func(t *rapid.T) (c struct {
		memory.Prompt
		memory.Answer
	}) {
		c.Task = memory.Consolidate
		for i := range int64(5) {
			c.Prompt.Facts = append(c.Prompt.Facts, memory.Fact{ID: i + 1, Text: text.Draw(t, "fact"), StatedAt: month.Draw(t, "stated")})
		}
		for i := range int64(3) {
			c.Observations = append(c.Observations, memory.Observation{ID: i + 1, Text: text.Draw(t, "observation"), StatedAt: month.Draw(t, "stated")})
		}
		for range rapid.IntRange(0, 6).Draw(t, "changes") {
			c.Changes = append(c.Changes, memory.Change{
				Action:       action.Draw(t, "action"),
				Text:         rapid.OneOf(text, rapid.Just("")).Draw(t, "text"),
				Facts:        rapid.SliceOfN(rapid.Int64Range(1, 5), 0, 2).Draw(t, "facts"),
				Observations: rapid.SliceOfN(rapid.Int64Range(1, 3), 0, 2).Draw(t, "observations"),
				OutdatedBy:   rapid.Int64Range(0, 5).Draw(t, "outdated by"),
			})
		}
		return c
	})
	for seed := range 3000 {
		c := cases.Example(seed)
		a, err := c.Check(c.Answer)
		if err == nil {
			err = unstorable(c.Prompt, a.Changes)
		}
		if err != nil {
			t.Fatalf("seed %d: %v\ngiven %+v\ngot %+v", seed, err, c, a.Changes)
		}
	}
}

// unstorable names the first promise of Check that changes break. Ids are positions.
func unstorable(p memory.Prompt, changes []memory.Change) error {
	cited, current := map[int64]bool{}, map[int64]bool{}
	targeted, retired, texts := map[int64]bool{}, map[int64]bool{}, map[string]bool{}
	for _, c := range changes {
		text := strings.ToLower(strings.TrimSuffix(c.Text, "."))
		n := len(c.Observations)
		shaped := map[memory.Action]bool{
			memory.Create: n == 0, memory.Update: n == 1, memory.Merge: n > 1, memory.Supersede: n > 0,
			memory.Archive: n == 1 && c.OutdatedBy == 0 && !retired[c.Observations[0]] || n == 0 && current[c.OutdatedBy],
		}
		if text == "" || texts[text] || !shaped[c.Action] || len(c.Facts) == 0 && c.Action != memory.Merge {
			return fmt.Errorf("malformed or repeated: %+v", c)
		}
		texts[text] = true
		for _, id := range c.Facts {
			if c.Action == memory.Archive && current[id] {
				return fmt.Errorf("fact %d is both current and history", id)
			}
			cited[id], current[id] = true, c.Action != memory.Archive
		}
		for i, id := range c.Observations {
			if c.Action == memory.Archive {
				break
			}
			if targeted[id] {
				return fmt.Errorf("observation %d is changed twice", id)
			}
			targeted[id], retired[id] = true, i > 0 || c.Action == memory.Supersede
			asLate := func(f int64) bool { return !p.Facts[f-1].StatedAt.Before(p.Observations[id-1].StatedAt) }
			if c.Action == memory.Supersede && !slices.ContainsFunc(c.Facts, asLate) {
				return fmt.Errorf("observation %d is superseded by older facts", id)
			}
		}
	}
	if len(cited) != len(p.Facts) {
		return fmt.Errorf("only %d facts are kept", len(cited))
	}
	return nil
}

func TestOnlyAFactWithADateOfItsOwnHasATimeApartFromItsStatement(t *testing.T) {
	t.Parallel()
	said := inMonth(5).In(time.FixedZone("", 8*3600))
	p := memory.Prompt{Task: memory.Extract, Chunks: []memory.Chunk{{ID: 1, Time: said}, {ID: 2, Time: inMonth(2)}}}
	for given, dated := range map[time.Time]bool{{}: false, said.UTC(): false, inMonth(4): true} {
		a, err := p.Check(memory.Answer{Facts: []memory.Fact{{Text: "a", Time: given, Sources: []int64{1, 2}}}})
		if err != nil || (a.Facts[0].Time != a.Facts[0].StatedAt) != dated { // The zones must match too.
			t.Errorf("given %v: got %+v, %v", given, a.Facts, err)
		}
	}
}

func TestBackgroundCannotBeCited(t *testing.T) {
	t.Parallel()
	p := memory.Prompt{Task: memory.Extract, Background: []memory.Chunk{{ID: 1}}, Chunks: []memory.Chunk{{ID: 2}}}
	if a, err := p.Check(memory.Answer{Facts: []memory.Fact{{Text: "a", Sources: []int64{1}}}}); err == nil {
		t.Errorf("got %+v", a.Facts)
	}
}

func TestOnlyADateOfItsOwnMovesADatedObservation(t *testing.T) {
	t.Parallel()
	const dated, undated = 1, 2
	p := memory.Prompt{
		Observations: []memory.Observation{{ID: dated, Time: inMonth(1), StatedAt: inMonth(3)}, {ID: undated, Time: inMonth(4), StatedAt: inMonth(4)}},
		Facts:        []memory.Fact{{ID: dated, Time: inMonth(2), StatedAt: inMonth(5)}, {ID: undated, Time: inMonth(6), StatedAt: inMonth(6)}},
	}
	for _, c := range []struct {
		action              memory.Action
		observations, facts []int64
		at, statedAt        time.Time
	}{
		{memory.Update, []int64{dated}, []int64{undated}, inMonth(1), inMonth(6)},
		{memory.Update, []int64{dated}, []int64{dated}, inMonth(2), inMonth(5)},
		{memory.Update, []int64{undated}, []int64{dated}, inMonth(2), inMonth(5)},
		{memory.Update, []int64{undated}, []int64{undated}, inMonth(6), inMonth(6)},
		{memory.Merge, []int64{undated, dated}, nil, inMonth(1), inMonth(4)},
		{memory.Create, nil, []int64{dated, undated}, inMonth(2), inMonth(6)},
		{memory.Supersede, []int64{dated}, []int64{undated}, inMonth(6), inMonth(6)},
	} {
		at, statedAt := p.Times(memory.Change{Action: c.action, Observations: c.observations, Facts: c.facts})
		if !at.Equal(c.at) || !statedAt.Equal(c.statedAt) {
			t.Errorf("%+v: got %v, stated at %v", c, at, statedAt)
		}
	}
}

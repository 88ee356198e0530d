package search_test

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/retaind/retaind/memory"
)

func TestEventsAreSearchedOnlyOnRequestAndCiteThemselves(t *testing.T) {
	bothWaysWithEvents(t, func(t *testing.T, b bank, bury func()) {
		chunk := b.say(turn{text: "I keep bees.", name: "Ana", document: "chat", tags: []string{"home"}})
		b.exec(`UPDATE events SET key = 'bees' WHERE bank = $1`, b.name)
		b.exec(`UPDATE chunks SET event_bank = 'other' WHERE id = $1`, b.say(turn{text: "The bees of a bank with the same prefix."}))
		b.exec(`UPDATE chunks SET event_bank = NULL, terms = NULL WHERE id = $1`, b.say(turn{text: "Unindexed bees."}))
		bury()
		expect(t, b.recalled(memory.Query{Text: "bees"}))
		want := []memory.Recalled{{
			ID: chunk, Type: "event", Text: "I keep bees.", Time: day(0), Speaker: "Ana", Tags: []string{"home"}, Score: 1,
			Sources: []memory.Source{{EventID: "bees", DocumentID: "chat", Time: day(0)}}, SourceCount: 1,
		}}
		if diff := cmp.Diff(want, b.recall(everything("bees", 0))); diff != "" {
			t.Errorf("results (-want +got):\n%s", diff)
		}
		expect(t, b.recalled(memory.Query{Types: memory.AllTypes(), Since: day(0), Until: day(0)}), "I keep bees.")
	})
}

func TestATurnIsFoundByItsNeighboursInItsOwnDocument(t *testing.T) {
	bothWaysWithEvents(t, func(t *testing.T, b bank, bury func()) {
		for _, text := range []string{"three before", "two before", "one before", "Have you been to Kyoto?", "Yes, last spring.", "two after", "three after"} {
			b.say(turn{text: text, document: "trip", tags: []string{"all", text}}, turn{text: "elsewhere", document: "other"})
		}
		bury()
		// Among equals the later comes first.
		expect(t, b.recalled(everything("Kyoto", 0)), "Have you been to Kyoto?", "Yes, last spring.", "two after", "one before", "two before")
		filtered := everything("Kyoto", 0)
		filtered.Tags = []string{"Have you been to Kyoto?"}
		expect(t, b.recalled(filtered), "Have you been to Kyoto?")
	})
}

func TestTheSpeakerWhomAQuestionNamesComesFirst(t *testing.T) {
	bothWaysWithEvents(t, func(t *testing.T, b bank, bury func()) {
		b.say(turn{text: "I paint lakes and hills.", name: "Ana Silva", document: "a"}, turn{text: "Ana, I paint!", name: "Bob", document: "b"})
		bury()
		expect(t, b.recalled(everything("What does Ana paint?", 1)), "I paint lakes and hills.")
		expect(t, b.recalled(everything("what does bob paint", 1)), "Ana, I paint!")
	})
}

func TestATurnGainsFromItsDocument(t *testing.T) {
	bothWaysWithEvents(t, func(t *testing.T, b bank, bury func()) {
		for _, text := range []string{"The ticket was cheap.", "a", "b", "c", "The opera was long."} {
			b.say(turn{text: text, document: "outing"})
		}
		b.say(turn{text: "The ticket was dear.", document: "parking"})
		bury()
		expect(t, b.recalled(everything("opera ticket", 2)), "The opera was long.", "The ticket was cheap.")
	})
}

func TestADateInTheQuestionPicksWhatHappenedThen(t *testing.T) {
	bothWaysWithEvents(t, func(t *testing.T, b bank, bury func()) {
		for text, when := range map[string]string{
			"I bought a kayak.": "2024-03-15T12:00:00Z", "I bought a lamp.": "2025-03-02T12:00:00Z",
			"I bought a drum.": "2024-04-10T01:00:00+08:00", "I bought a kite.": "2024-04-09T12:00:00Z",
		} {
			at, err := time.Parse(time.RFC3339, when)
			if err != nil {
				t.Fatal(err)
			}
			b.say(turn{text: text, document: text, time: at})
			b.fact(row{text: text, day: int(at.Sub(day(0)).Hours()/24) - 1})
		}
		bury()
		for question, want := range map[string]string{
			"What did I buy in March 2024?": "kayak", "What did I buy in 2025?": "lamp", "what did I buy on 2024-04-10": "drum",
			"What did I buy on April 9th, 2024?": "kite", "What happened on 15 March 2024?": "kayak", "2024年3月我买了什么": "kayak",
			"What did I buy on March 12, 2024?": "kayak", // told in the week after
		} {
			expect(t, b.recalled(memory.Query{Text: question, Types: []string{"event"}, Limit: 1}), "I bought a "+want+".")
		}
		expect(t, b.recalled(memory.Query{Text: "What did I buy in March 2024?", Limit: 1}), "I bought a kayak.")
	})
}

func TestWhatRepeatsATurnTakesNoPlaceFromOtherEvidence(t *testing.T) {
	bothWaysWithEvents(t, func(t *testing.T, b bank, bury func()) {
		learn := func(chunk int64, texts ...string) {
			for _, text := range texts {
				b.observation(row{text: text, facts: []int64{b.fact(row{text: text, sources: []int64{chunk}})}})
			}
		}
		learn(b.say(turn{text: "Green tea is mine. Green tea calms me.", document: "a"}), "Green tea is mine.", "Green tea calms me.")
		learn(b.say(turn{text: "I had some of that.", document: "b"}), "Ana had some green tea in Porto last winter.")
		b.say(turn{text: "The tea was cold.", document: "c"})
		bury()
		got := slices.Sorted(slices.Values(b.recalled(everything("green tea", 0))))
		expect(t, got, "Ana had some green tea in Porto last winter.", "Green tea is mine. Green tea calms me.", "The tea was cold.")
	})
}

func TestNamesAndNumbersAreToldApart(t *testing.T) {
	bothWays(t, func(t *testing.T, b bank, bury func()) {
		answers := map[string]string{
			"C++": "Ana writes C++ at work.", "C": "Ana writes C.", "C#": "Ana writes C# at home.", "user name": "Call getUserName first.",
			"10.0.1.12": "The printer is at 10.0.1.12 now.", "10.0.12.1": "It is 10.0.12.1.", "3.11.2": "We run Python 3.11.2 there.", "3.2.11": "It is 3.2.11.",
		}
		for _, text := range answers {
			b.fact(row{text: text})
		}
		bury()
		for question, want := range answers {
			expect(t, b.recalled(memory.Query{Text: question, Limit: 1}), want)
		}
	})
}

func TestATurnTakesOnePlaceAndHidesNoneOfItsMatchingFacts(t *testing.T) {
	bothWaysWithEvents(t, func(t *testing.T, b bank, bury func()) {
		learn := func(chunk int64, fact, observation string) {
			b.observation(row{text: observation, facts: []int64{b.fact(row{text: fact, sources: []int64{chunk}})}})
		}
		const painting = "I paint lakes. Today I painted a sunset."
		chunk := b.say(turn{text: painting, document: "a"})
		learn(chunk, "Ana likes to paint lakes.", "Ana likes painting lakes.")
		learn(chunk, "Ana painted a sunset.", "Ana painted a sunset.")
		learn(b.say(turn{text: "Yes, last spring.", document: "b"}), "Ana visited Kyoto in the spring of 2025.", "Ana was in Kyoto.")

		const cooking = "I cook a lot. I cooked ramen for Bob."
		first, second := b.say(turn{text: cooking, document: "c"}), b.say(turn{text: "I do it daily.", document: "d"})
		b.observation(row{text: "Ana cooks.", facts: []int64{
			b.fact(row{text: "Ana cooks a lot.", sources: []int64{first}}), b.fact(row{text: "Ana cooks.", sources: []int64{second}}),
		}})
		b.fact(row{text: "Ana cooked ramen for Bob.", sources: []int64{first}})
		bury()
		expect(t, b.recalled(everything("like to paint", 0)), painting)
		expect(t, b.recalled(everything("Kyoto", 0)), "Ana was in Kyoto.")
		expect(t, b.recalled(everything("cook", 0)), "Ana cooks.", cooking)
	})
}

func TestADateBeatsTheWordsThatOnlyFrameOrSpellIt(t *testing.T) {
	bothWaysWithEvents(t, func(t *testing.T, b bank, bury func()) {
		b.say(turn{text: "I flew to Oslo.", document: "a", time: day(99)}, turn{text: "What, 10 of them?", document: "b"})
		bury()
		for _, question := range []string{"What happened on 2026-04-10?", "What did I do on 10 April?", "What did I do in April?"} {
			expect(t, b.recalled(everything(question, 1)), "I flew to Oslo.")
		}
	})
}

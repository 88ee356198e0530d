package builtin_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/builtin"
)

// A Saturday in Shanghai, and still Friday in UTC.
var now = time.Date(2026, time.May, 30, 1, 0, 0, 0, time.FixedZone("", 8*3600))

func ask(t testing.TB, p memory.Prompt) memory.Answer {
	t.Helper()
	a, err := builtin.Model{}.Ask(t.Context(), p)
	if err == nil {
		a, err = p.Check(a)
	}
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func extract(t testing.TB, role, text string, at time.Time) []memory.Fact {
	t.Helper()
	return ask(t, memory.Prompt{Task: memory.Extract, Chunks: []memory.Chunk{{ID: 1, Role: role, Text: text, Time: at}}}).Facts
}

func TestWhatIsStatedIsKept(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ role, text, want string }{
		{"user", "Hello, Emily. Nice to meet you! How are you? Okay, thank you for your help.", ""},
		{"user", "Hi, I'm Ana. I went to the park and saw a cherry blossom!", "user: I'm Ana.|user: I went to the park and saw a cherry blossom!"},
		{"user", "I have a cat, what should I feed it?", "user: I have a cat"},
		{"user", "Thanks to Bo, I got the job.", "user: Thanks to Bo, I got the job."},
		{"user", "I met Dr. Okafor. She paid 1,200.50 euros.", "user: I met Dr. Okafor.|user: She paid 1,200.50 euros."},
		{"user", "I moved to Lisbon in May.", "user: I moved to Lisbon in May. (lives in Lisbon)"},
		{"user", "你好！我喜欢喝茶。你喜欢吗？好的，谢谢你。", "user: 我喜欢喝茶。"},
		{"user", "Ich habe einen Hund. Wie geht es dir?", "user: Ich habe einen Hund."},
		{"assistant", "That sounds lovely! 1. Try to relax. I've booked your table. It is at 8.", "assistant: I've booked your table.|assistant: It is at 8."},
		{"", "The backup runs nightly\nevent 17", "The backup runs nightly|event 17"},
		{"", "... 🙂", ""},
	} {
		var got []string
		for _, f := range extract(t, c.role, c.text, now) {
			got = append(got, f.Text)
		}
		if strings.Join(got, "|") != c.want {
			t.Errorf("%q gave %q, want %q", c.text, got, c.want)
		}
	}
}

func TestAShortReplyIsKeptWithItsQuestion(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ question, reply, want string }{
		{"Nice! Have you been to Japan?", "Yes, last spring.", "Ana: Yes, last spring. (asked: Have you been to Japan?)"},
		{"Are you a vegetarian?", "No. I like fish.", "Ana: No. (asked: Are you a vegetarian?)|Ana: I like fish."},
		{"Did you call Bo?", "Yes, I did.", "Ana: Yes, I did. (asked: Did you call Bo?)"},
		{"When did you land?", "Yesterday.", "Ana: Yesterday (2026-05-29). (asked: When did you land?)"},
		{"你去过日本吗？", "是的，春天去的。", "Ana: 是的，春天去的。 (asked: 你去过日本吗？)"},
		{"Where do you live?", "I live in Paris.", "Ana: I live in Paris."},
		{"Any pets?", "Yes, I have a cat called Miso.", "Ana: I have a cat called Miso."},
		{"Anything else?", "No, thanks.", ""},
		{"How are you?", "Hello, Emily.", ""},
		{"Tea or coffee?", "Why?", ""},
		{"Japan is lovely.", "Yes.", ""},
	} {
		question := memory.Chunk{ID: 1, Document: "a", Role: "assistant", Text: c.question}
		other := memory.Chunk{ID: 2, Document: "b", Role: "assistant", Text: "Have you ever run a marathon?"}
		reply := memory.Chunk{ID: 3, Document: "a", Role: "user", Name: "Ana", Text: c.reply, Time: now}
		for _, p := range []memory.Prompt{
			{Task: memory.Extract, Chunks: []memory.Chunk{question, other, reply}},
			{Task: memory.Extract, Background: []memory.Chunk{question, other}, Chunks: []memory.Chunk{reply}},
		} {
			var got []string
			for _, f := range ask(t, p).Facts {
				got = append(got, f.Text)
			}
			if strings.Join(got, "|") != c.want {
				t.Errorf("%q, then %q: got %q, want %q", c.question, c.reply, got, c.want)
			}
		}
	}
}

func TestBackgroundYieldsNoFacts(t *testing.T) {
	t.Parallel()
	p := memory.Prompt{
		Task:       memory.Extract,
		Background: []memory.Chunk{{Role: "user", Text: "I live in Paris."}},
		Chunks:     []memory.Chunk{{ID: 1, Role: "user", Text: "Thanks!"}},
	}
	if facts := ask(t, p).Facts; len(facts) != 0 {
		t.Errorf("got %+v", facts)
	}
}

func TestRelativeDatesAreResolvedInTheEventsZone(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ text, want, date string }{
		{"Yesterday I ran, and I rest today.", "Yesterday (2026-05-29) I ran, and I rest today (2026-05-30).", "2026-05-29"},
		{"It rained the day before yesterday.", "It rained the day before yesterday (2026-05-28).", "2026-05-28"},
		{"I left last week.", "I left last week (week of 2026-05-18).", "2026-05-18"},
		{"I start next month.", "I start next month (2026-06).", "2026-06-01"},
		{"我昨天去了公园。", "我昨天 (2026-05-29)去了公园。", "2026-05-29"},
		{"我以前天天跑步。", "我以前天天跑步。", "2026-05-30"},
		{"It was my last year at Todayville.", "It was my last year at Todayville.", "2026-05-30"},
	} {
		if f := extract(t, "", c.text, now)[0]; f.Text != c.want || f.Time.Format(time.DateOnly) != c.date {
			t.Errorf("got %q on %s, want %q on %s", f.Text, f.Time, c.want, c.date)
		}
	}
}

// A bank applies changes as storage does.
type bank struct {
	current []memory.Observation
	kept    int
}

func (b *bank) consolidate(t *testing.T, facts []memory.Fact) {
	t.Helper()
	for _, c := range ask(t, memory.Prompt{Task: memory.Consolidate, Facts: facts, Observations: b.current}).Changes {
		if b.kept += len(c.Facts); c.Action == memory.Archive {
			continue
		}
		o := memory.Observation{ID: int64(b.kept), Text: c.Text}
		b.current = slices.DeleteFunc(b.current, func(old memory.Observation) bool {
			named := slices.Contains(c.Observations, old.ID)
			if named && c.Action != memory.Supersede {
				o.StatedAt = old.StatedAt
			}
			return named
		})
		for _, f := range facts {
			if slices.Contains(c.Facts, f.ID) && f.StatedAt.After(o.StatedAt) {
				o.StatedAt = f.StatedAt
			}
		}
		b.current = append(b.current, o)
	}
}

// monthly says each text a month after the last.
func monthly(t *testing.T, texts ...string) (facts []memory.Fact) {
	t.Helper()
	for i, text := range texts {
		f := extract(t, "user", text, now.AddDate(0, i, 0))[0]
		f.ID = int64(i + 1)
		facts = append(facts, f)
	}
	return facts
}

func TestTheLatestStatementIsCurrentInAnyOrderAndBatching(t *testing.T) {
	t.Parallel()
	for _, story := range [][]string{
		{"I live in Paris.", "I live in Rome.", "I live in Paris."},
		{"I live in Oslo.", "I just moved to New York in May.", "Now I'm living in Paris."},
		{"Bo works at Acme.", "Bo has a new job at Initech.", "Bo works for Globex."},
		{"我住在北京。", "我搬到了上海。", "我现在住在杭州。"},
		{"I like tea.", "I like tea.", "I like tea."},
	} {
		facts := monthly(t, story...)
		for _, order := range [][]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
			for _, sizes := range [][]int{{1, 1, 1}, {1, 2}, {2, 1}, {3}} {
				var b bank
				rest := []memory.Fact{facts[order[0]], facts[order[1]], facts[order[2]]}
				for _, n := range sizes {
					b.consolidate(t, rest[:n])
					rest = rest[n:]
				}
				if b.kept != 3 || len(b.current) != 1 || b.current[0].Text != facts[2].Text || !b.current[0].StatedAt.Equal(facts[2].StatedAt) {
					t.Errorf("%q in order %v by %v: kept %d, current %v", story, order, sizes, b.kept, b.current)
				}
			}
		}
	}
}

func TestOnlyAChangeOfTheSameSlotSupersedes(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"My sister lives in Rome.", "Bo lives in Rome.", "I used to live in Rome.", "I don't live in Rome.", "I want to live in Rome.",
		"If I moved to Rome, I would be glad.", "I live in hope.", "I work at Acme.", "She moved to Rome.", "我妈妈住在上海。", "我想搬到上海。",
	} {
		var b bank
		if b.consolidate(t, monthly(t, "I live in Paris.", text)); len(b.current) != 2 {
			t.Errorf("%q left %v", text, b.current)
		}
	}
}

func TestRefreshPutsWhatMatchesFirst(t *testing.T) {
	t.Parallel()
	p := memory.Prompt{Task: memory.Refresh, Question: "Where does Ana live?"}
	if got := ask(t, p).Text; !strings.Contains(got, "Nothing") {
		t.Errorf("with no observations, got %q", got)
	}
	p.Observations = []memory.Observation{{ID: 1, Text: "Ana likes tea."}, {ID: 2, Text: "Ana lives in Rome."}}
	if got, want := ask(t, p).Text, "- Ana lives in Rome.\n- Ana likes tea."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzAnyTextGivesAValidAnswer(f *testing.F) {
	for _, seed := range []string{"Hi, I moved to İzmir yesterday, ok?", "我搬到，\xff昨天", strings.Repeat("x today\n", 375), ", my name is "} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, chunk := range memory.Split(memory.Clean(text)) {
			facts := extract(t, "user", chunk, now)
			for i := range facts {
				facts[i].ID = int64(i + 1)
			}
			var b bank
			if b.consolidate(t, facts); b.kept != len(facts) {
				t.Errorf("kept %d of %d facts", b.kept, len(facts))
			}
		}
	})
}

func BenchmarkExtractOneEvent(b *testing.B) {
	text := "Hello! I moved to Lisbon yesterday. My order number is 4711. Can you help?"
	for b.Loop() {
		extract(b, "user", text, now)
	}
}

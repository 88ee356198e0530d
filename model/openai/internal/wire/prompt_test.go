package wire_test

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/retaind/retaind/internal/sim"
	"github.com/retaind/retaind/memory"
	"github.com/retaind/retaind/model/openai/internal/wire"
)

// It is still the 9th in UTC.
var night = time.Date(2026, time.April, 10, 1, 0, 0, 0, time.FixedZone("", 8*3600))

func TestTurnsAreGroupedByDocumentAfterTheirOwnBackground(t *testing.T) {
	t.Parallel()
	newYork := night.In(time.FixedZone("", -4*3600))
	p := memory.Prompt{
		Task: memory.Extract,
		Background: []memory.Chunk{
			{ID: 1, Document: "private-id", Role: "assistant", Text: "Have you been to Japan?", Time: night.AddDate(0, 0, -1)},
			{ID: 2, Document: "not in this batch", Role: "assistant", Text: "Do you ski?", Time: night},
			{ID: 3, Role: "assistant", Text: "Do you run?", Time: newYork},
		},
		Chunks: []memory.Chunk{
			{ID: 4, Document: "private-id", Context: "travel", Role: "user", Name: "Ana", Text: "Yes, last spring.", Time: night},
			{ID: 5, Context: "sport", Role: "user", Text: "No.", Time: newYork},
			{ID: 6, Document: "private-id", Context: "travel", Role: "assistant", Text: "Lovely!", Time: night.Add(time.Minute)},
			{ID: 7, Text: "A note.", Time: newYork},
		},
	}
	want := `{"conversations":[` +
		`{"context":"travel","date":"2026-04-10 Fri",` +
		`"background":[{"date":"2026-04-09 Thu","time":"01:00 UTC+08:00","role":"assistant","text":"Have you been to Japan?"}],` +
		`"events":[{"id":"e1","time":"01:00 UTC+08:00","role":"user","name":"Ana","text":"Yes, last spring."},` +
		`{"id":"e3","time":"01:01 UTC+08:00","role":"assistant","text":"Lovely!"}]},` +
		`{"date":"2026-04-09 Thu","time":"13:00 UTC-04:00",` +
		`"background":[{"role":"assistant","text":"Do you run?"}],` +
		`"events":[{"id":"e2","context":"sport","role":"user","text":"No."},{"id":"e4","text":"A note."}]}]}`
	if diff := cmp.Diff(want, wire.EncodePrompt(p)); diff != "" {
		t.Error(diff)
	}
}

func TestStatementsAreDatedInTheirOwnZone(t *testing.T) {
	t.Parallel()
	got := wire.EncodePrompt(memory.Prompt{
		Task:         memory.Consolidate,
		Observations: []memory.Observation{{Text: "a", StatedAt: time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)}},
		Facts:        []memory.Fact{{Text: "b", StatedAt: night}},
	})
	want := `{"observations":[{"id":"o1","said":"2026-03-01","text":"a"}],"facts":[{"id":"f1","said":"2026-04-10T01:00:00+08:00","text":"b"}]}`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestALongTurnOfBackgroundKeepsItsEnd(t *testing.T) {
	t.Parallel()
	for _, filler := range []string{"Some advice. ", "一些建议。"} {
		message := wire.EncodePrompt(memory.Prompt{
			Background: []memory.Chunk{{Text: strings.Repeat(filler, 200) + "Have you been to Japan?"}},
			Chunks:     []memory.Chunk{{Text: "Yes."}},
		})
		p, err := sim.ReadPrompt(memory.Extract, message)
		if err != nil {
			t.Fatal(err)
		}
		text := p.Background[0].Text
		if n := wire.Tokens(text); n < 190 || n > 205 || !strings.HasSuffix(text, "Have you been to Japan?") || strings.ContainsRune(text, utf8.RuneError) {
			t.Errorf("got %d tokens: %q", n, text)
		}
	}
}
